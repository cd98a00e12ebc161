// Threads that take turns while each is deep in calls of its own, and one that reuses a stack.
#include <pthread.h>
#include <semaphore.h>

#include "generators/witnesses/guests/report.h"

static sem_t worker_is_deep;
static sem_t main_is_done;

OPAQUE static void WaitForMain(const struct Frame* caller) {
  NOTE(caller);
  sem_post(&worker_is_deep);
  sem_wait(&main_is_done);
  Probe(&self);
}

OPAQUE static void* Work(void* unused) {
  NOTE_CALL_BY_LIBRARY(NULL);
  Descend(&self, 1, WaitForMain);
  return unused;
}

int main(int argc, char** argv) {
  START(argc, argv);
  sem_init(&worker_is_deep, 0, 0);
  sem_init(&main_is_done, 0, 0);
  for (int round = 0; round < 2; ++round) {
    pthread_t worker;
    if (pthread_create(&worker, NULL, Work, NULL) != 0) return 1;
    sem_wait(&worker_is_deep);
    Descend(&self, 0, NULL);
    sem_post(&main_is_done);
    pthread_join(worker, NULL);
  }
  return 0;
}
