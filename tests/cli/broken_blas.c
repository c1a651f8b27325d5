// A BLAS that is very fast, because it does nothing. It has no use for its arguments.
void cblas_sgemm(void) {}
