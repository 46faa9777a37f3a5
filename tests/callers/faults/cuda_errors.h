// A host call that tries for too much device memory, and makes do without.
#ifdef __cplusplus
extern "C"
#endif
    void
    try_for_memory(void);
