#include "custom_ops/cpu/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

namespace partcrf::cpu {
namespace {

struct Job {
  Job(int64_t count, const std::function<void(int64_t)>& body) : count(count), body(body) {
    std::fegetenv(&environment);
  }

  void Work() {
    for (int64_t index; (index = next++) < count;) {
      try {
        body(index);
      } catch (...) {
        if (!failed.exchange(true)) error = std::current_exception();
        next = count;
      }
    }
  }

  const int64_t count;
  const std::function<void(int64_t)>& body;
  // Some callers flush denormals to zero. Workers do as the caller does, or results would vary.
  std::fenv_t environment;
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  int workers = 0;  // Guarded by the pool's mutex.
};

class Pool {
 public:
  void Run(Job& job, int threads) {
    std::unique_lock lock(mutex_);
    // Jobs nest, so even a short one may keep every thread busy.
    for (; size_ < threads - 1; ++size_) std::thread([this] { Serve(); }).detach();
    invitations_.insert(invitations_.end(), std::min<int64_t>(threads, job.count) - 1, &job);
    lock.unlock();
    invited_.notify_all();
    job.Work();
    lock.lock();
    invitations_.erase(std::remove(invitations_.begin(), invitations_.end(), &job),
                       invitations_.end());
    finished_.wait(lock, [&] { return job.workers == 0; });
  }

 private:
  void Serve() {
    std::unique_lock lock(mutex_);
    for (;;) {
      invited_.wait(lock, [&] { return !invitations_.empty(); });
      Job& job = *invitations_.front();
      invitations_.pop_front();
      ++job.workers;
      lock.unlock();
      std::fesetenv(&job.environment);
      job.Work();
      lock.lock();
      if (--job.workers == 0) finished_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable invited_, finished_;
  std::deque<Job*> invitations_;
  int size_ = 0;
};

}  // namespace

int AvailableCores() {
#ifdef __linux__
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
#endif
  return std::max(1u, std::thread::hardware_concurrency());
}

void ParallelFor(int threads, int64_t count, const std::function<void(int64_t)>& body) {
  if (threads <= 1 || count <= 1) {
    for (int64_t index = 0; index < count; ++index) body(index);
    return;
  }
  static Pool& pool = *new Pool;  // Never destroyed: its threads outlive main.
  Job job(count, body);
  pool.Run(job, threads);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace partcrf::cpu
