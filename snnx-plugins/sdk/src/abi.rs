//! The C interface between snnx and a plugin. `include/snnx.h` declares the same, and explains it.

use std::ffi::{c_char, c_void};

pub const VERSION: u32 = 1;
/// The name under which a library exports its [`Entry`].
pub const ENTRY_SYMBOL: &str = "SNNX_PLUGIN";

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Entry {
    /// First in every version.
    pub version: u32,
    pub describe: Option<extern "C" fn(host: &Host)>,
}

/// What snnx lends a plugin while `describe` runs. Only snnx may make one.
#[repr(C)]
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Host {
    pub(crate) context: *mut c_void,
    pub(crate) calls: Calls,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Calls {
    pub begin: unsafe extern "C" fn(*mut c_void, kind: u32, name: *const c_char, summary: *const c_char),
    pub parameter: unsafe extern "C" fn(
        *mut c_void,
        name: *const c_char,
        unit: *const c_char,
        default: f64,
        least: f64,
        most: f64,
    ) -> u32,
    pub variable: unsafe extern "C" fn(*mut c_void, name: *const c_char) -> u32,
    pub input: unsafe extern "C" fn(*mut c_void) -> u32,
    pub constant: unsafe extern "C" fn(*mut c_void, value: f64) -> u32,
    pub apply: unsafe extern "C" fn(*mut c_void, operation: u32, left: u32, right: u32) -> u32,
    pub define: unsafe extern "C" fn(*mut c_void, role: u32, variable: u32, value: u32),
    pub fail: unsafe extern "C" fn(*mut c_void, message: *const c_char),
}

impl Host {
    /// # Safety
    /// While the host lives, each of `calls` must be safe to call on this thread with `context`, any
    /// numbers, and strings that end in a zero.
    #[allow(unsafe_code)]
    pub unsafe fn new(context: *mut c_void, calls: Calls) -> Self {
        Self { context, calls }
    }
}

/// Declares an enum whose variants cross the interface as their place in the list.
macro_rules! codes {
    ($name:ident: $($variant:ident),*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

codes!(Kind: Neuron, Synapse);
codes!(Operation: Add, Subtract, Multiply, Divide, Min, Max, Negate, Exp, Ln, Sqrt, Tanh, Sin, Cos);
codes!(Role: Start, Drift, Reset, Arrival, Hold, Threshold, Current, Linear);
