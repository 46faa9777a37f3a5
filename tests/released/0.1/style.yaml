BasedOnStyle: LLVM
IndentWidth: 4
