//! The plugin's side of the boundary: calls into snnx, and no unwinding out of `describe`.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::CString;

use crate::Plugin;
use crate::abi::Host;

thread_local!(static HOST: Cell<Option<Host>> = const { Cell::new(None) });

/// Calls one of the host's functions. Text is passed as `text(..).as_ptr()`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {{
        let host = $crate::host::current();
        // SAFETY: `serve` keeps the host only while snnx lends it, and on this thread; see `Host::new`.
        #[allow(unsafe_code)]
        unsafe {
            (host.calls.$function)(host.context, $($argument),*)
        }
    }};
}
pub(crate) use call;

pub(crate) fn current() -> Host {
    HOST.get().expect("equations can be written only while snnx asks for them, and on that thread")
}

pub(crate) fn text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// Runs `describe` for `host`, and reports a panic to it.
pub fn serve(host: &Host, describe: fn(&mut Plugin)) {
    let outer = HOST.replace(Some(*host));
    if let Err(payload) = std::panic::catch_unwind(|| describe(&mut Plugin(()))) {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        call!(fail(text(&format!("it panicked: {}", message.unwrap_or("no message"))).as_ptr()));
    }
    HOST.set(outer);
}
