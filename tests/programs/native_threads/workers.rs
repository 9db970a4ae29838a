// Each exported function is one case.
use std::sync::{mpsc, Arc, Condvar, Mutex};
use std::thread;

extern "C" {
    fn fork() -> i32;
    fn wait(status: *mut i32) -> i32;
}

#[derive(Default)]
struct State {
    asked: u32,
    answered: u32,
    is_stopping: bool,
}

#[derive(Default)]
struct Engine {
    state: Mutex<State>,
    has_work: Condvar,
    has_answer: Condvar,
}

impl Engine {
    #[inline(never)]
    fn serve(&self) {
        let mut state = self.state.lock().unwrap();
        while !state.is_stopping {
            state.answered = state.asked;
            self.has_answer.notify_all();
            state = self.has_work.wait(state).unwrap();
        }
    }

    #[inline(never)]
    fn ask(&self) {
        let mut state = self.state.lock().unwrap();
        state.asked += 1;
        self.has_work.notify_one();
        while state.answered < state.asked {
            state = self.has_answer.wait(state).unwrap();
        }
    }

    #[inline(never)]
    fn close(&self, worker: thread::JoinHandle<()>) {
        self.state.lock().unwrap().is_stopping = true;
        self.has_work.notify_one();
        worker.join().unwrap();
    }
}

fn used_engine() -> (Arc<Engine>, thread::JoinHandle<()>) {
    let engine = Arc::new(Engine::default());
    let shared = engine.clone();
    let worker = thread::spawn(move || shared.serve());
    engine.ask();
    (engine, worker)
}

#[no_mangle]
pub extern "C" fn ask_after_close() {
    let (engine, worker) = used_engine();
    engine.close(worker);
    engine.ask();
}

#[no_mangle]
pub extern "C" fn ask_in_a_child() {
    let (engine, _worker) = used_engine();
    if unsafe { fork() } == 0 {
        engine.ask();
    }
    unsafe { wait(std::ptr::null_mut()) };
}

#[no_mangle]
pub extern "C" fn sender_is_never_dropped() {
    let (sender, receiver) = mpsc::channel();
    let other = sender.clone();
    thread::spawn(move || other.send(1).unwrap()).join().unwrap();
    assert_eq!(receiver.iter().count(), 1);
}

#[no_mangle]
pub extern "C" fn producer_has_finished() {
    let (sender, receiver) = mpsc::sync_channel(1);
    let other = sender.clone();
    thread::spawn(move || (0..3).for_each(|item| other.send(item).unwrap()));
    receiver.iter().for_each(|_| thread::sleep(std::time::Duration::from_millis(10)));
}

#[no_mangle]
pub extern "C" fn mutex_is_never_released() {
    let (engine, worker) = used_engine();
    engine.close(worker);
    std::mem::forget(engine.state.lock());
    engine.ask();
}
