// Each thread is named after the wait in which it stays.
#include <condition_variable>
#include <future>
#include <mutex>
#include <pthread.h>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

namespace store {
std::mutex table, alone;
std::shared_mutex written, shared;
std::condition_variable ready;
std::once_flag setup;
std::counting_semaphore<4> slots(0);
std::atomic<int> done;

std::thread start(const char* name, void (*work)()) {
  std::thread thread(work);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

void lock_table() { std::lock_guard<std::mutex> guard(table); done++; }
void read_written() { std::shared_lock<std::shared_mutex> guard(written); done++; }
void write_shared() { std::unique_lock<std::shared_mutex> guard(shared); done++; }
void take_slot() { slots.acquire(); done++; }
void get_result() { std::promise<int> never; done += never.get_future().get(); }
void set_up_too() { std::call_once(setup, [] { done++; }); done++; }
void await_ready() {
  std::unique_lock<std::mutex> lock(alone);
  ready.wait(lock, [] { return done > 0; });
}

int load();
template <class Value> Value& instance() {
  static Value value = load();
  return value;
}
void use_instance() { done += instance<int>(); }
int load() {
  start("static_guard", use_instance).detach();
  std::call_once(setup, [] { start("once", set_up_too).join(); });
  return done;
}

// Two static locals, each of whose initialisers needs the other.
std::atomic<int> arrived;
void meet() { for (arrived++; arrived < 2;) std::this_thread::yield(); }
int second();
int first() { static int value = (meet(), second()); return value; }
int second() { static int value = (meet(), first()); return value; }

void drain() { take_slot(); done++; }
void fork_a_helper() { if (fork() == 0) _exit(0); done++; }
void flush() { std::shared_lock<std::shared_mutex> guard(shared); write_shared(); }
}  // namespace store
using namespace store;

extern "C" void run() {
  std::scoped_lock held(table, written);
  std::shared_lock<std::shared_mutex> reading(shared);
  start("mutex", lock_table).detach();
  start("read_lock", read_written).detach();
  start("write_lock", write_shared).detach();
  start("semaphore", take_slot).detach();
  start("future", get_result).detach();
  start("condition", await_ready).detach();
  done += instance<int>();
}

extern "C" void cross_statics() {
  start("other", [] { done += second(); }).detach();
  done += first();
}

extern "C" void fork_on_a_worker() {
  pthread_atfork(drain, nullptr, nullptr);
  start("worker", fork_a_helper).detach();
  drain();
}

// In these three, the handler is not what holds its own work up.
extern "C" void fork_on_the_caller() {
  pthread_atfork(drain, nullptr, nullptr);
  fork_a_helper();
}

extern "C" void fork_awaits_something_else() {
  pthread_atfork(await_ready, nullptr, nullptr);
  start("worker", fork_a_helper).detach();
  get_result();
}

extern "C" void fork_beside_a_stuck_worker() {
  start("stuck", flush).detach();
  fork_on_a_worker();
}
