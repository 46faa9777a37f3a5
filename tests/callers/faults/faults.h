// What the stand-ins for a device's functions share with the program that fails each in turn.
#include <stdbool.h>

/// Whether this is the operation to fail. `cause` must then be in the error's message.
bool should_fail(const char *cause);
/// What has been allocated or created, and not yet released.
extern int live_resources;
