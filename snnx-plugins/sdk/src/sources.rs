//! This crate's own files, so that `snnx new plugin` can write out a copy.

/// As (path in the crate, contents).
pub const FILES: &[(&str, &str)] = &[
    ("include/snnx.h", include_str!("../include/snnx.h")),
    ("src/abi.rs", include_str!("abi.rs")),
    ("src/host.rs", include_str!("host.rs")),
    ("src/lib.rs", include_str!("lib.rs")),
    ("src/model.rs", include_str!("model.rs")),
    ("src/real.rs", include_str!("real.rs")),
    ("src/sources.rs", include_str!("sources.rs")),
];
