// Races in native threads. Each function returns whether all went well, and has a correct twin behind `is_fixed`.
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <semaphore.h>
#include <shared_mutex>
#include <thread>

using namespace std::chrono_literals;
using Guard = std::lock_guard<std::mutex>;

template <class First, class Second>
static void side_by_side(First first, Second second) {
  std::thread one(first), other(second);
  one.join();
  other.join();
}

static std::mutex seats_mutex;
static int seats;

static bool has_a_seat() {
  Guard guard(seats_mutex);
  return seats > 0;
}

static void book_a_seat(bool is_fixed) {
  if (!has_a_seat()) return;
  Guard guard(seats_mutex);
  if (!is_fixed || seats > 0) seats--;
}

extern "C" bool check_then_act(bool is_fixed) {
  seats = 1;
  auto other = std::async(std::launch::async, book_a_seat, is_fixed);
  book_a_seat(is_fixed);
  other.get();
  return seats == 0;
}

static volatile long visitors;
static std::atomic<long> safe_visitors;

static void count_a_visitor(bool is_fixed) {
  if (is_fixed) safe_visitors++;
  else visitors = visitors + 1;
}

extern "C" bool lost_update(bool is_fixed) {
  side_by_side([=] { count_a_visitor(is_fixed); }, [=] { count_a_visitor(is_fixed); });
  return visitors + safe_visitors == 2;
}

// The race lies behind a long loop, which the survey must not go through step by step.
static volatile double total;

static void add_up(bool is_fixed) {
  static std::mutex mutex;
  volatile double sum = 0;
  for (int at = 0; at < 100000; at++) sum = sum + 1;
  std::unique_lock<std::mutex> lock(mutex, std::defer_lock);
  if (is_fixed) lock.lock();
  total = total + sum;
}

extern "C" bool after_a_long_loop(bool is_fixed) {
  side_by_side([=] { add_up(is_fixed); }, [=] { add_up(is_fixed); });
  return total == 200000;
}

static std::mutex mailbox_mutex;
static std::condition_variable mail_came;
static std::deque<int> mailbox;

static bool fetch_mail(bool is_fixed) {
  std::unique_lock<std::mutex> lock(mailbox_mutex);
  if (is_fixed) mail_came.wait(lock, [] { return !mailbox.empty(); });
  else if (mailbox.empty()) mail_came.wait(lock);
  return !mailbox.empty();
}

extern "C" bool spurious_wake_up(bool is_fixed) {
  std::thread postman([] {
    Guard guard(mailbox_mutex);
    mailbox.push_back(1);
    mail_came.notify_one();
  });
  bool has_mail = fetch_mail(is_fixed);
  postman.join();
  return has_mail;
}

static std::mutex savings, checking;

static void transfer(std::mutex &from, std::mutex &to) {
  Guard first(from);
  Guard second(to);
}

extern "C" bool lock_order(bool is_fixed) {
  side_by_side([] { transfer(savings, checking); },
               [=] { is_fixed ? transfer(savings, checking) : transfer(checking, savings); });
  return true;
}

static std::shared_mutex cache_mutex;
static int loads;

static void load_once(bool is_fixed) {
  {
    std::shared_lock<std::shared_mutex> reading(cache_mutex);
    if (loads) return;
  }
  std::unique_lock<std::shared_mutex> writing(cache_mutex);
  if (!is_fixed || !loads) loads++;
}

extern "C" bool upgrade(bool is_fixed) {
  side_by_side([=] { load_once(is_fixed); }, [=] { load_once(is_fixed); });
  return loads == 1;
}

static sem_t published;
static int *volatile result;

static void publish(bool is_fixed) {
  static int value = 7;
  if (!is_fixed) sem_post(&published);
  result = &value;
  if (is_fixed) sem_post(&published);
}

extern "C" bool posted_too_soon(bool is_fixed) {
  sem_init(&published, 0, 0);
  std::thread producer(publish, is_fixed);
  sem_wait(&published);
  bool is_right = *result == 7;
  producer.join();
  return is_right;
}

// A sleep stands in for a wait.
extern "C" bool sleeps_and_hopes(bool is_fixed) {
  std::atomic<bool> is_loaded{false};
  std::thread loader([&] { is_loaded = true; });
  if (is_fixed) loader.join();
  else std::this_thread::sleep_for(20ms);
  bool was_loaded = is_loaded;
  if (!is_fixed) loader.join();
  return was_loaded;
}

static int slots_taken, slots[2];

static void claim_a_slot(bool is_fixed) {
  int slot;
#pragma omp critical
  slot = is_fixed ? slots_taken++ : slots_taken;
  slots[slot] = 1;
#pragma omp critical
  slots_taken += !is_fixed;
}

extern "C" bool in_openmp(bool is_fixed) {
#pragma omp parallel num_threads(2)
  claim_a_slot(is_fixed);
  return slots[0] && slots[1];
}

// For Python's threads to call.
static volatile int scratch[4];
static thread_local volatile int own_scratch[4];

extern "C" int weigh(int weight, bool is_fixed) {
  volatile int *cells = is_fixed ? own_scratch : scratch;
  for (int at = 0; at < 4; at++) cells[at] = weight;
  return cells[0] + cells[1] + cells[2] + cells[3];
}
