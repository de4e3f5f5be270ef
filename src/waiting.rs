//! Waiting for another thread's message, without giving the core away.

use crossbeam::channel::{Receiver, RecvError, Select};

/// Works like [`Receiver::recv`], but sleeps at once if there is no message.
///
/// `recv` first yields the core a few times. If another program wants that core, the thread then waits
/// out the program's whole time slice, whereas a thread that is woken from sleep runs at once. A query
/// passes between threads many times, and would lose milliseconds at each.
pub fn receive<T>(receiver: &Receiver<T>) -> Result<T, RecvError> {
    let mut select = Select::new();
    select.recv(receiver);
    select.select().recv(receiver)
}
