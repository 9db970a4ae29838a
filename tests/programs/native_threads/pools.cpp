// Each exported function is one case.
#include <atomic>
#include <condition_variable>
#include <deque>
#include <dlfcn.h>
#include <functional>
#include <future>
#include <mutex>
#include <shared_mutex>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

class Pool {
 public:
  explicit Pool(int size) {
    for (int i = 0; i < size; ++i) threads_.emplace_back([this] { take_jobs(); });
  }
  std::future<void> submit(std::function<void()> job) {
    std::packaged_task<void()> task(job);
    auto done = task.get_future();
    std::lock_guard<std::mutex> guard(mutex_);
    ++pending_;
    jobs_.push_back(std::move(task));
    has_jobs_.notify_one();
    return done;
  }
  void drain() {
    std::unique_lock<std::mutex> lock(mutex_);
    drained_.wait(lock, [this] { return pending_ == 0; });
  }
  void shut_down(bool wakes_all = true) {
    {
      std::lock_guard<std::mutex> guard(mutex_);
      stopping_ = true;
    }
    wakes_all ? has_jobs_.notify_all() : has_jobs_.notify_one();
    for (auto& thread : threads_) thread.join();
  }
  void await_idle_workers() {
    while (count_idle() < threads_.size()) std::this_thread::yield();
  }
  void await_shut_down() {
    while (!stopping_) std::this_thread::yield();
  }

 private:
  size_t count_idle() {
    std::lock_guard<std::mutex> guard(mutex_);
    return idle_;
  }
  void take_jobs() {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      ++idle_;
      has_jobs_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
      --idle_;
      if (stopping_) return;
      auto task = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      task();
      lock.lock();
      if (--pending_ == 0) drained_.notify_all();
    }
  }
  std::mutex mutex_;
  std::condition_variable has_jobs_, drained_;
  std::deque<std::packaged_task<void()>> jobs_;
  std::vector<std::thread> threads_;
  size_t idle_ = 0, pending_ = 0;
  std::atomic<bool> stopping_{false};
};

static void nothing() {}

static void await_the_promise() {
  std::promise<void> forgotten;
  forgotten.get_future().wait();
}

static void in_a_child(std::function<void()> work) {
  pid_t child = fork();
  if (child == 0) {
    work();
    _exit(0);
  }
  waitpid(child, nullptr, 0);
}

static Pool& used_pool(int size) {
  auto& pool = *new Pool(size);
  pool.await_idle_workers();
  pool.submit(nothing).get();
  pool.drain();
  pool.await_idle_workers();
  return pool;
}

extern "C" void submit_after_shut_down() {
  auto& pool = used_pool(2);
  pool.shut_down();
  pool.submit(nothing).get();
}

extern "C" void first_use_after_shut_down() {
  auto& pool = *new Pool(2);
  pool.shut_down();
  pool.submit(nothing);
  pool.drain();
}

extern "C" void shut_down_drops_a_job() {
  auto& pool = *new Pool(1);
  pool.await_idle_workers();
  pool.submit([&] { pool.await_shut_down(); });
  auto dropped = pool.submit(nothing);
  pool.shut_down();
  dropped.get();
}

extern "C" void shut_down_wakes_only_one() { used_pool(2).shut_down(false); }

extern "C" void forgotten_promise_after_shut_down() {
  used_pool(2);  // This one stays idle.
  auto& pool = *new Pool(2);
  pool.await_idle_workers();
  pool.shut_down();
  await_the_promise();
}

extern "C" void submit_in_a_child() {
  auto& pool = *new Pool(2);
  in_a_child([&] { pool.submit(nothing).get(); });
}

extern "C" void forgotten_promise_in_a_child() {
  used_pool(2);
  in_a_child(await_the_promise);
}

extern "C" void job_awaits_a_job_on_the_only_worker() {
  auto& pool = *new Pool(1);
  pool.submit([&] { pool.submit(nothing).get(); }).get();
}

extern "C" void jobs_await_jobs_on_all_workers() {
  auto& pool = used_pool(2);
  std::atomic<int> running{0};
  auto outer = [&] {
    for (++running; running < 2;) std::this_thread::yield();
    pool.submit(nothing).get();
  };
  auto first = pool.submit(outer);
  pool.submit(outer).get();
}

extern "C" void job_drains_its_pool() {
  auto& pool = used_pool(2);
  pool.submit([&] { pool.drain(); }).get();
}

extern "C" void first_job_drains_its_pool() {
  auto& pool = *new Pool(1);
  pool.submit([&] { pool.drain(); });
  pool.drain();
}

extern "C" void job_awaits_a_forgotten_promise() { used_pool(1).submit(await_the_promise).get(); }

static Pool* drained_at_forks;

extern "C" void job_forks_with_the_gil() {
  auto take_the_gil = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "PyGILState_Ensure"));
  std::promise<void> has_the_gil;
  drained_at_forks = new Pool(1);
  pthread_atfork([] { drained_at_forks->drain(); }, nullptr, nullptr);
  drained_at_forks->submit([&] {
    take_the_gil();
    has_the_gil.set_value();
    in_a_child(nothing);
  });
  has_the_gil.get_future().wait();
  take_the_gil();
}

static std::mutex settings;
static std::shared_mutex cache;

extern "C" void job_needs_the_callers_mutex() {
  auto& pool = *new Pool(2);
  std::lock_guard<std::mutex> guard(settings);
  pool.submit([] { std::lock_guard<std::mutex> again(settings); }).get();
}

extern "C" void job_writes_what_the_caller_reads() {
  new Pool(70);  // Its idle workers come first.
  auto& pool = used_pool(2);
  std::shared_lock<std::shared_mutex> reading(cache);
  pool.submit([] { std::unique_lock<std::shared_mutex> writing(cache); }).get();
}

extern "C" void upgrade_beside_a_pool() {
  used_pool(1);
  std::shared_lock<std::shared_mutex> reading(cache);
  std::unique_lock<std::shared_mutex> writing(cache);
}

static void read_and_leave() { cache.lock_shared(); }

extern "C" void reader_ends() {
  std::thread(read_and_leave).join();
  cache.lock();
}

extern "C" void reader_is_lost() {
  used_pool(1).submit(read_and_leave).get();
  in_a_child([] { cache.lock(); });
}

extern "C" void child_renews_the_lock_of_a_lost_reader() {
  used_pool(1).submit(read_and_leave).get();
  in_a_child([] {
    new (&cache) std::shared_mutex;
    std::thread(read_and_leave).join();
    cache.lock();
  });
}

static std::atomic<int> phase;

static int load_the_table() {
  for (phase = 1; phase < 2;) std::this_thread::yield();
  return getpid();
}

__attribute__((noinline)) static int table() {
  static int loaded = load_the_table();
  return loaded;
}

extern "C" void initialiser_is_lost() {
  std::thread loader(table);
  while (phase < 1) std::this_thread::yield();
  if (fork() == 0) _exit(table());
  phase = 2;
  loader.join();
  wait(nullptr);
}

static std::mutex gate;
static std::condition_variable opened;

static void open_too_early() { opened.notify_one(); }

extern "C" void notification_comes_first() {
  std::thread(open_too_early).join();
  std::unique_lock<std::mutex> lock(gate);
  opened.wait(lock);
}

extern "C" void notifier_ends_with_the_mutex() {
  std::unique_lock<std::mutex> lock(gate);
  std::thread([] { gate.lock(), opened.notify_one(); }).detach();
  opened.wait(lock);
}

extern "C" void parent_holds_a_shared_mutex() {
  auto mutex = static_cast<pthread_mutex_t*>(mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutex_init(mutex, &attributes);
  pthread_mutex_lock(mutex);
  in_a_child([&] { pthread_mutex_lock(mutex); });
}

static std::condition_variable emptied;
static bool is_full;

static void put() {
  std::unique_lock<std::mutex> lock(gate);
  emptied.wait(lock, [] { return !is_full; });
  is_full = true;
  opened.notify_one();
}

static void take() {
  std::unique_lock<std::mutex> lock(gate);
  opened.wait(lock, [] { return is_full; });
  is_full = false;
  emptied.notify_one();
}

extern "C" void producer_has_finished() {
  std::thread producer([] { put(), put(), put(); });
  take(), take(), take();
  producer.join();
  take();
}

extern "C" void job_takes_more_than_another_has_put() {
  auto& pool = used_pool(2);
  pool.submit(put).get();
  pool.submit([] { take(), take(); }).get();
}

extern "C" void job_submits_to_another_pool_after_its_end() {
  auto &first = used_pool(1), &second = used_pool(1);
  second.shut_down();
  first.submit([&] { second.submit(nothing).get(); }).get();
}

extern "C" void job_submits_in_a_child() {
  auto& pool = used_pool(2);
  pool.submit([&] { in_a_child([&] { pool.submit(nothing).get(); }); }).get();
}

extern "C" void call_back_after_shut_down(void (*callback)()) {
  auto& pool = used_pool(1);
  pool.shut_down();
  pool.submit(callback);
}

static void pools_come_and_go() {
  for (int round = 0; round < 300; ++round) used_pool(2).shut_down();
  auto& pool = used_pool(2);
  in_a_child([] { used_pool(2).shut_down(); });
  pool.shut_down();
}

extern "C" void stopped_pool_is_forgotten() {
  auto& pool = used_pool(1);
  pool.shut_down();
  for (int round = 0; round < 520; ++round) std::thread(nothing).join();
  pool.submit(nothing).get();
}

extern "C" void submit_after_many_pools() {
  pools_come_and_go();
  submit_after_shut_down();
}

extern "C" void forgotten_promise_after_a_lost_job() {
  auto& pool = *new Pool(1);
  pool.shut_down();
  pool.submit(nothing);
  await_the_promise();
}

extern "C" void forgotten_promise_after_a_job_in_a_child() {
  auto& pool = *new Pool(1);
  in_a_child([&] { pool.submit(nothing), await_the_promise(); });
}

extern "C" void forgotten_promise_beside_a_held_up_job() {
  auto& pool = *new Pool(1);
  std::lock_guard<std::mutex> guard(settings);
  pool.submit([] { std::lock_guard<std::mutex> again(settings); });
  await_the_promise();
}

extern "C" void call_back_in_a_child(void (*callback)()) {
  static auto& pool = used_pool(1);
  if (callback) pool.submit(callback);
}
