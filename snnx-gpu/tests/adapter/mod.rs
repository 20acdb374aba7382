use std::io::Write;

use snnx_gpu::Gpu;

/// The adapter, or `None` after saying that the test is skipped.
pub fn open() -> Option<Gpu> {
    let opened = Gpu::open();
    if let Err(error) = &opened {
        assert!(std::env::var_os("SNNX_REQUIRE_GPU").is_none(), "{error}");
        // Written directly, since the test runner hides what a passing test prints.
        let test = std::thread::current();
        _ = writeln!(std::io::stderr(), "skipped {}: there is no GPU adapter", test.name().unwrap_or("a test"));
    }
    opened.ok()
}
