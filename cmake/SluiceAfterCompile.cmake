# Run by sluice_add_pipeline() after each compile, with OUTPUT, DEPFILE and RECORD defined.

# Sluice leaves an unchanged file alone, and Make would then run it on every build.
file(TOUCH "${OUTPUT}")

# Ninja refuses a depfile with targets that were not declared, so only the first is kept.
file(READ "${DEPFILE}" rules)
string(REGEX MATCH "^([^ \\\\]|\\\\.)+" target "${rules}")
string(REPLACE "\\%" "%" target "${target}")
string(REGEX MATCH ": [^\n]*" sources "${rules}")
file(WRITE "${DEPFILE}" "${target}${sources}\n")

# For Make, CMake 3.25 only ever adds to its record of these sources, and one that has since been
# deleted would be out of date for good. With no record, it reads the depfiles afresh.
file(REMOVE "${RECORD}")
