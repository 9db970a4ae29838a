// Each thread is named after the wait in which it stays.
use std::sync::{mpsc, Barrier, Condvar, Mutex, Once, RwLock};
use std::thread::{Builder, JoinHandle};

static TABLE: Mutex<i32> = Mutex::new(0);
static WRITTEN: RwLock<i32> = RwLock::new(0);
static SHARED: RwLock<i32> = RwLock::new(0);
static READY: Condvar = Condvar::new();
static SETUP: Once = Once::new();

fn start(name: &str, work: fn()) -> JoinHandle<()> {
    Builder::new().name(name.into()).spawn(work).unwrap()
}

fn lock_table() {
    drop(TABLE.lock());
}

#[no_mangle]
pub extern "C" fn run() {
    let _held = (TABLE.lock(), WRITTEN.write(), SHARED.read());
    start("mutex", lock_table);
    start("read_lock", || drop(WRITTEN.read()));
    start("write_lock", || drop(SHARED.write()));
    start("condition", || drop(READY.wait_while(Mutex::new(0).lock().unwrap(), |_| true)));
    start("barrier", || drop(Barrier::new(2).wait()));
    start("channel", || {
        let (_sender, receiver) = mpsc::channel::<()>();
        receiver.recv().unwrap();
    });
    SETUP.call_once(|| start("once", || SETUP.call_once(|| ())).join().unwrap());
}
