// Stands in for the Hexagon SDK's header, with the values that the codes have on the DSP.
#define AEE_SUCCESS 0
#define AEE_EFAILED 0x80000401
#define AEE_ENOMEMORY 0x80000402
#define AEE_EUNABLETOLOAD 0x80000406
#define AEE_EBADPARM 0x8000040E
#define AEE_EUNSUPPORTED 0x80000414
#define AEE_ECONNRESET 104
