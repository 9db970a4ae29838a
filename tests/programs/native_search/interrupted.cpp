// Correct programs whose waits end in unusual ways, or that call a hook in an unusual place. Each returns true.
#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <future>
#include <link.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static sem_t semaphore;

static bool can_be_cancelled(void (*wait)()) {
  pthread_t thread;
  void *result;
  auto again_and_again = [](void *wait) -> void * {
    for (;;) ((void (*)())wait)();
  };
  pthread_create(&thread, nullptr, again_and_again, (void *)wait);
  usleep(1000);
  pthread_cancel(thread);
  return !pthread_join(thread, &result) && result == PTHREAD_CANCELED;
}

static void wait_in_vain() {
  pthread_mutex_lock(&mutex);
  pthread_cleanup_push([](void *) { pthread_mutex_unlock(&mutex); }, nullptr);
  pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(true);
}

extern "C" bool cancels() {
  sem_init(&semaphore, 0, 0);
  return can_be_cancelled(wait_in_vain) && can_be_cancelled([] { sem_wait(&semaphore); }) &&
         can_be_cancelled([] { sleep(1000); }) && !pthread_mutex_trylock(&mutex);
}

static void handle(void (*handler)(int)) {
  struct sigaction action = {};
  action.sa_handler = handler;
  sigaction(SIGUSR1, &action, nullptr);
}

extern "C" bool signals_its_threads() {
  std::atomic<int> interrupted{0};
  sem_init(&semaphore, 0, 0);
  handle([](int) {});
  std::thread waiter([&] { interrupted = (sem_wait(&semaphore) != 0) + (sleep(1000) > 0); });
  while (!interrupted) pthread_kill(waiter.native_handle(), SIGUSR1), usleep(1000);
  waiter.join();
  handle([](int) { sem_post(&semaphore); });
  std::thread taker([] { while (sem_wait(&semaphore)) {} });
  pthread_kill(taker.native_handle(), SIGUSR1);
  taker.join();
  return interrupted == 2;
}

extern "C" bool wakes_an_unchanged_futex() {
  static int word;
  std::thread waiter([] { syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, nullptr); });
  while (syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1) < 1) usleep(100);
  waiter.join();
  return true;
}

extern "C" bool traps_on_floating_point() {
  std::thread([] {
    feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(FE_ALL_EXCEPT);
    usleep(33);
  }).join();
  return true;
}

extern "C" bool walks_the_libraries() {
  static int seen;  // The loader's lock guards it.
  auto walk = [] {
    dl_iterate_phdr([](dl_phdr_info *, size_t, void *) { return ++seen; }, nullptr);
    pthread_cond_signal(&never);
  };
  std::thread one(walk), other(walk);
  one.join();
  other.join();
  return seen == 2;
}

extern "C" bool has_a_timers_thread() {
  static std::atomic<int> ticks;
  void (*volatile tick)(sigval) = [](sigval) { ticks++, sem_post(&semaphore); };
  sem_init(&semaphore, 0, 0);
  std::thread other(tick, sigval{});
  tick({});
  other.join();
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD, event.sigev_notify_function = tick;
  timer_t timer;
  itimerspec soon = {{}, {0, 1000}};
  if (timer_create(CLOCK_MONOTONIC, &event, &timer) || timer_settime(timer, 0, &soon, nullptr)) return false;
  while (ticks < 3) usleep(1000);
  return true;
}

extern "C" bool yields_beside_a_limit() {
  auto done = std::async(std::launch::async, [] {
    for (int count = 0; count < 600; count++) std::this_thread::yield();
  });
  return done.wait_for(std::chrono::milliseconds(900)) == std::future_status::ready;
}

// The rest are called with the GIL.
extern "C" bool polls() {
  int ends[2];
  if (pipe(ends)) return false;
  std::thread writer([&] { return usleep(12000) + write(ends[1], "x", 1); });
  pollfd readable = {ends[0], POLLIN, 0};
  bool is_readable = poll(&readable, 1, 60000) == 1;
  writer.join();
  return is_readable;
}

extern "C" bool sleeps_until_a_signal() { return sleep(1000) > 0; }

extern "C" int PyErr_CheckSignals();

extern "C" void waits_for_ctrl_c() {
  raise(SIGINT);
  do usleep(1000);
  while (!PyErr_CheckSignals());
}
