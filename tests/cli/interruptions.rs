//! Runs that are stopped, killed, short of disk, or met by another process.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::sandbox::{Results, Sandbox, column, finish, read_table};

pub const LONG: [&str; 3] = ["train.epochs=150", "dataset.validation.fraction=0.3", "augmentation.blend={}"];

fn arguments<'a>(more: &[&'a str]) -> Vec<&'a str> {
    [&["run", "x.toml", "--out", "out"], &LONG[..], more].concat()
}

/// A long run in `out`, once it has printed so many lines of epochs.
fn start(sandbox: &Sandbox, more: &[&str], epochs: usize) -> Child {
    let mut child = sandbox.command(&arguments(more)).stderr(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let lines = BufReader::new(child.stderr.take().unwrap()).lines();
    lines.filter(|line| line.as_ref().unwrap().starts_with("epoch ")).take(epochs).for_each(drop);
    child
}

fn kill(mut child: Child) {
    child.kill().and(child.wait()).unwrap();
}

pub fn interrupt(sandbox: &Sandbox, more: &[&str]) -> Results {
    kill(start(sandbox, more, 5));
    sandbox.results("out")
}

fn assert_ends_as_if_unbroken(sandbox: &Sandbox, more: &[&str]) {
    assert!(sandbox.succeed(&arguments(more)).stderr.contains("goes on after epoch"));
    let (broken, unbroken) = (sandbox.results("out"), sandbox.run("x.toml", &[&LONG[..], more].concat()));
    for file in ["last.safetensors", "best.safetensors", "predictions.parquet"] {
        assert!(broken.bytes(file) == unbroken.bytes(file), "{file}");
    }
    assert_eq!(broken.metric("validation", "loss"), unbroken.metric("validation", "loss"));
    let files = |results: &Results| std::fs::read_dir(results.run_file("")).unwrap().count();
    assert_eq!(files(&broken), files(&unbroken));
}

#[test]
fn a_run_that_is_killed_twenty_times_ends_with_the_bits_of_an_unbroken_one() {
    let (sandbox, more) = (
        Sandbox::new(),
        ["train.epochs=3000", "train.patience=2500", "train.monitor=loss", "optimizer.weight.ease_in={}"],
    );
    for round in 0..20u64 {
        // Before the first epoch, around the checkpoint after it, and later.
        let child = start(&sandbox, &more, [0, 1, 1, 9][round as usize % 4]);
        std::thread::sleep(Duration::from_micros(round * 7919 % 4000));
        kill(child);
    }
    assert_ends_as_if_unbroken(&sandbox, &more);
}

#[test]
fn a_run_whose_disk_fills_says_so_and_goes_on_later() {
    let (sandbox, more) = (Sandbox::new(), ["train.epochs=600", "population.hidden.size=5"]);
    // Its history grows until no file may be that large.
    let limited = "trap '' XFSZ; ulimit -f 40; exec \"$@\"";
    let inner = sandbox.command(&arguments(&more));
    let mut shell = Command::new("sh");
    let finished = finish(
        shell.args(["-c", limited, "sh"]).arg(inner.get_program()).args(inner.get_args()).current_dir(sandbox.path("")),
    );
    assert!(
        finished.status == 1 && finished.stderr.contains("cannot write") && finished.stderr.contains("run.json"),
        "{}",
        finished.stderr
    );
    assert_ends_as_if_unbroken(&sandbox, &more);
}

#[test]
fn ctrl_c_and_sigterm_leave_a_checkpoint() {
    for signal in ["INT", "TERM"] {
        let (sandbox, more) = (Sandbox::new(), ["train.epochs=3000"]);
        let mut child = start(&sandbox, &more, 2);
        assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_ends_as_if_unbroken(&sandbox, &more);
    }
}

#[test]
fn a_damaged_checkpoint_is_reported_and_left_alone() {
    let sandbox = Sandbox::new();
    let results = interrupt(&sandbox, &["train.epochs=1000000"]);
    let whole = results.bytes("last.safetensors");
    let epoch = whole.windows(12).position(|text| text == br#"best_epoch\""#).unwrap() + 13;
    for place in [whole.len() - 1, epoch] {
        let mut bytes = whole.clone();
        bytes[place] = if bytes[place] == b'1' { b'2' } else { b'1' };
        std::fs::write(results.run_file("last.safetensors"), &bytes).unwrap();
        sandbox.fail(&arguments(&["train.epochs=1000000"]), 1, &["last.safetensors", "checksum"]);
        assert_eq!(results.bytes("last.safetensors"), bytes);
    }
}

#[test]
fn two_processes_share_a_sweep_and_both_report_all_of_it() {
    let (sandbox, sweep) = (Sandbox::new(), "sweep.seed=[1,2,3,4,5,6]");
    let children = [(); 2]
        .map(|()| sandbox.command(&arguments(&[sweep])).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let [first, second] = children.map(|child| child.wait_with_output().unwrap());
    assert!(first.status.success() && second.status.success() && first.stdout == second.stdout);
    let losses = |results: Results| column(&read_table(results.out.join("summary.parquet")), "test_loss");
    assert_eq!(losses(sandbox.results("out")), losses(sandbox.run("x.toml", &[&LONG[..], &[sweep]].concat())));
}
