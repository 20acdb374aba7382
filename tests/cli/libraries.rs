//! Builds plugins, as their authors would.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::sandbox::{Sandbox, finish, repository};

pub fn example(name: &str) -> PathBuf {
    repository().join("snnx-plugins/examples").join(name)
}

/// A setting that loads all the example plugins.
pub static EXAMPLES: LazyLock<String> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    cargo_build(repository(), &target, &["-p", "izhikevich", "-p", "conductance"]);
    compile(&example("quadratic").join("quadratic.c"), &target.join("quadratic.so"));
    let paths = ["release/izhikevich", "release/conductance", "quadratic.so"];
    format!("plugins={:?}", paths.map(|path| target.join(path)))
});

fn build(command: &mut Command) {
    let finished = finish(command);
    assert!(finished.status == 0 && !finished.stderr.contains("warning"), "{}", finished.stderr);
}

pub fn cargo_build(folder: &Path, target: &Path, more: &[&str]) {
    build(
        Command::new(env!("CARGO"))
            .args(["build", "--release", "--offline", "--target-dir"])
            .arg(target)
            .args(more)
            .current_dir(folder),
    );
}

fn compile(source: &Path, library: &Path) {
    let mut command = Command::new("cc");
    command
        .args(["-std=c99", "-Wall", "-pedantic", "-shared", "-fPIC", "-I"])
        .arg(repository().join("snnx-plugins/sdk/include"));
    build(command.arg(source).arg("-o").arg(library));
}

impl Sandbox {
    /// Compiles `source`, after the header, to `own.so`.
    pub fn c_library(&self, source: &str) {
        self.write("own.c", format!("#include <stdio.h>\n#include <stdlib.h>\n#include \"snnx.h\"\n{source}\n"));
        compile(&self.path("own.c"), &self.path("own.so"));
    }

    /// A plugin whose neuron `own` has the variable `v`, the parameter `tau`, and `equations` that may use `k(number)`.
    pub fn c_neuron(&self, equations: &str) {
        self.c_library(&format!(
            "#define k(x) snnx_constant(host, x)
             static void describe(const snnx_host *host) {{
                 snnx_begin(host, SNNX_NEURON, \"own\", \"\");
                 snnx_real tau = snnx_time_constant(host, \"tau\", 10), v = snnx_variable(\"V\", k(0));
                 snnx_real leak = snnx_div(snnx_sub(snnx_input(host), v), tau);
                 (void)leak;
                 {equations}
             }}
             SNNX_EXPORT(describe);"
        ));
    }
}
