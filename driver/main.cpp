#include <iostream>

#include "driver/commands.h"

int main(int argc, char **argv) {
  return sluice::run_command_line({argv + 1, argv + argc}, {std::cout, std::cerr});
}
