// Correct programs that are hard on a scheduler. Each function returns true.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <functional>
#include <future>
#include <mutex>
#include <poll.h>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

static void in_three_threads(std::function<void()> work) {
  std::thread one(work), other(work);
  work();
  one.join();
  other.join();
}

extern "C" bool spins() {
  std::atomic<int> turn{0};
  std::thread other([&] {
    while (turn != 1) {}
    turn = 2;
    while (turn != 3) std::this_thread::yield();
  });
  std::this_thread::sleep_for(30ms);
  turn = 1;
  while (turn != 2) {}
  turn = 3;
  other.join();
  return true;
}

extern "C" bool spin_lock() {
  std::atomic_flag taken = ATOMIC_FLAG_INIT;
  volatile int count = 0;
  in_three_threads([&] {
    while (taken.test_and_set()) {}
    count = count + 1;
    taken.clear();
  });
  return count == 3;
}

extern "C" bool blocking_io() {
  int ends[2];
  char byte = 0;
  if (pipe(ends)) return false;
  std::thread writer([&] { return write(ends[1], "x", 1); });
  pollfd readable = {ends[0], POLLIN, 0};
  bool is_right = poll(&readable, 1, -1) == 1 && read(ends[0], &byte, 1) == 1;
  writer.join();
  return is_right && byte == 'x';
}

extern "C" bool timed_waits() {
  std::mutex mutex;
  std::condition_variable never;
  std::promise<int> answer;
  std::thread slow([&] {
    std::this_thread::sleep_for(2s);
    answer.set_value(42);
  });
  std::unique_lock<std::mutex> lock(mutex);
  auto began = Clock::now();
  bool has_waited = !never.wait_for(lock, 1s, [] { return false; }) && Clock::now() - began >= 1s;
  bool is_in_time = answer.get_future().wait_for(30s) == std::future_status::ready;
  slow.join();
  return has_waited && is_in_time;
}

static int make_a_table() {
  static std::mutex mutex;
  std::lock_guard<std::mutex> guard(mutex);
  return 1;
}

extern "C" bool first_uses() {
  static std::once_flag once;
  std::atomic<int> sum{0};
  in_three_threads([&] {
    static int table = make_a_table();
    std::call_once(once, [&] { sum += make_a_table(); });
    sum += table;
  });
  return sum == 4;
}

extern "C" bool barrier() {
  pthread_barrier_t barrier;
  std::atomic<int> arrived{0}, saw_all{0};
  pthread_barrier_init(&barrier, nullptr, 3);
  in_three_threads([&] {
    arrived++;
    pthread_barrier_wait(&barrier);
    saw_all += arrived == 3;
  });
  return saw_all == 3;
}

extern "C" bool blocks_signals_and_throws() {
  std::atomic<int> caught{0};
  signal(SIGTRAP, [](int) { _exit(9); });
  in_three_threads([&] {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    try {
      throw std::runtime_error("expected");
    } catch (const std::runtime_error &) {
      caught++;
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  });
  return caught == 3;
}

extern "C" bool forks() {
  std::atomic<int> count{0};
  std::thread other([&] { count++; });
  pid_t child = fork();
  if (!child) _exit(count++ > 1);
  int status = 1;
  waitpid(child, &status, 0);
  other.join();
  return !status;
}

extern "C" bool leaves_a_heartbeat() {
  static std::atomic<int> beats{0};
  std::thread([] {
    for (;;) beats++, std::this_thread::sleep_for(10ms);
  }).detach();
  while (beats < 3) std::this_thread::sleep_for(1ms);
  return true;
}

extern "C" bool calls_back(int (*callback)()) {
  std::atomic<int> sum{0};
  in_three_threads([&] { sum += callback(); });
  return sum == 3;
}
