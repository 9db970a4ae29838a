// A race around Rust's Mutex, which makes no system call while it is free.
use std::sync::Mutex;
use std::thread;

fn balance(account: &Mutex<i32>) -> i32 {
    *account.lock().unwrap()
}

fn withdraw(account: &Mutex<i32>, is_fixed: bool) {
    if balance(account) > 0 {
        let mut left = account.lock().unwrap();
        if !is_fixed || *left > 0 {
            *left -= 1;
        }
    }
}

#[no_mangle]
pub extern "C" fn overdraft(is_fixed: bool) -> bool {
    let account = Mutex::new(1);
    thread::scope(|scope| {
        scope.spawn(|| withdraw(&account, is_fixed));
        scope.spawn(|| withdraw(&account, is_fixed));
    });
    balance(&account) == 0
}
