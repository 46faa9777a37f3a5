int twice(int value);
float twice(float value);
int broken(void) { return absent; }
