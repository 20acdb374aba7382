//! Decaying states end as denormal numbers, which many processors handle a hundred times slower.
#![allow(unsafe_code)]

/// While it lives, this thread rounds denormal numbers to zero.
///
/// Each parallel task makes its own, so a result cannot depend on the thread that computed it.
pub struct FlushDenormals {
    previous: mode::Register,
}

impl FlushDenormals {
    pub fn new() -> Self {
        let previous = mode::read();
        mode::write(previous | mode::FLUSH);
        Self { previous }
    }
}

impl Drop for FlushDenormals {
    fn drop(&mut self) {
        mode::write(self.previous);
    }
}

#[cfg(target_arch = "x86_64")]
mod mode {
    use std::arch::asm;

    pub type Register = u32;
    /// MXCSR's flush-to-zero and denormals-are-zero bits.
    pub const FLUSH: Register = 0x8040;

    pub fn read() -> Register {
        let mut value = 0;
        // SAFETY: stores four bytes to a local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value
    }

    pub fn write(value: Register) {
        // SAFETY: only the denormal bits ever change. The compiler may fold a constant as if they
        // were clear, but no index or pointer under the guard depends on a denormal number.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

/// Elsewhere the mode is left alone: 64-bit Arm cores handle denormal numbers at full speed.
#[cfg(not(target_arch = "x86_64"))]
mod mode {
    pub type Register = u32;
    pub const FLUSH: Register = 0;

    pub fn read() -> Register {
        0
    }

    pub fn write(_: Register) {}
}
