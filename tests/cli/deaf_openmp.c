// Preloaded, this keeps convkit from setting the peers' threads, as in a build without OpenMP.
void omp_set_num_threads(int threads) { (void)threads; }
