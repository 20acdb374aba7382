//! snnx's side of the plugin boundary. It only writes down what a plugin says, and trusts none of it.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};

use serde::{Deserialize, Serialize};
use snnx_sdk::abi::{Calls, Entry, Host, VERSION};

const MAX_CALLS: usize = 100_000;

/// Floats are kept as their bits. Formulas are numbered from 1, by their call's place.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Call {
    Begin { kind: u32, name: String, summary: String },
    Parameter { name: String, unit: String, numbers: [u64; 3] },
    Variable(String),
    Input,
    Constant(u64),
    Apply { operation: u32, operands: [u32; 2] },
    Define { role: u32, variable: u32, value: u32 },
    Fail(String),
}

/// All that a plugin said. Its serialised form is part of the names of runs.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Transcript(pub(super) Vec<Call>);

impl Transcript {
    /// Asks a plugin for its models.
    pub fn of(entry: &Entry) -> Self {
        let Some(describe) = entry.describe else { return Self::failure("its entry has no function".into()) };
        let mut transcript = Self::default();
        let calls = Calls { begin, parameter, variable, input, constant, apply, define, fail };
        // SAFETY: the functions below need just that of their arguments, and `transcript` outlives the host.
        describe(&unsafe { Host::new((&raw mut transcript).cast(), calls) });
        transcript
    }

    /// The same for a library's exported symbol, of whatever version.
    ///
    /// # Safety
    /// `entry` must point to an entry of the version that its first four bytes give.
    pub unsafe fn of_symbol(entry: *const Entry) -> Self {
        // SAFETY: the caller's promise. The rest is read only in the version whose layout this is.
        unsafe {
            match entry.cast::<u32>().read() {
                VERSION => Self::of(&*entry),
                other => Self::failure(format!(
                    "it was built for version {other} of the plugin ABI, and this snnx has version {VERSION}; \
                     build it with the SDK or header that `snnx new plugin` writes"
                )),
            }
        }
    }

    pub fn failure(cause: String) -> Self {
        Self(vec![Call::Fail(cause)])
    }
}

/// # Safety
/// `context` must be that of the host which [`Transcript::of`] has lent to this thread.
unsafe fn note(context: *mut c_void, call: Call) -> u32 {
    // SAFETY: the caller's promise; nothing else uses the transcript meanwhile.
    let calls = unsafe { &mut (*context.cast::<Transcript>()).0 };
    match calls.len() {
        ..MAX_CALLS => calls.push(call),
        _ => calls[0] = Call::Fail(format!("its equations have more than {MAX_CALLS} parts")),
    }
    calls.len() as u32
}

/// # Safety
/// `pointer` must be null, or point to a string that ends in a zero.
unsafe fn text(pointer: *const c_char) -> String {
    // SAFETY: the caller's promise.
    if pointer.is_null() { String::new() } else { unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into() }
}

/// Defines the host's functions, each by the call that it notes.
macro_rules! callbacks {
    ($($name:ident($($argument:ident: $kind:ty),*) $(-> $result:ty)? = $call:expr;)*) => {$(
        unsafe extern "C" fn $name(context: *mut c_void, $($argument: $kind),*) $(-> $result)? {
            // SAFETY: the ABI asks plugins to pass the host's context, on its thread, and strings that end in a zero.
            let _number = unsafe { note(context, $call) };
            $(_number as $result)?
        }
    )*};
}

callbacks! {
    begin(kind: u32, name: *const c_char, summary: *const c_char) =
        Call::Begin { kind, name: text(name), summary: text(summary) };
    parameter(name: *const c_char, unit: *const c_char, default: f64, least: f64, most: f64) -> u32 =
        Call::Parameter { name: text(name), unit: text(unit), numbers: [default, least, most].map(f64::to_bits) };
    variable(name: *const c_char) -> u32 = Call::Variable(text(name));
    input() -> u32 = Call::Input;
    constant(value: f64) -> u32 = Call::Constant(value.to_bits());
    apply(operation: u32, left: u32, right: u32) -> u32 = Call::Apply { operation, operands: [left, right] };
    define(role: u32, variable: u32, value: u32) = Call::Define { role, variable, value };
    fail(message: *const c_char) = Call::Fail(text(message));
}
