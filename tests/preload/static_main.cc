// Linked statically, so that no preload can reach it.

int main() { return 0; }
