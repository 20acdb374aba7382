//! The named sets that are downloaded, here from a server on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use md5::{Digest, Md5};

use crate::hdf5::{fixture, zipped};
use crate::sandbox::Sandbox;

/// Answers each request with a `status`, promises `length` bytes, and sends `body`. Gives its setting, and counts requests.
fn serve(status: u16, length: usize, body: Vec<u8>) -> (String, Arc<AtomicUsize>) {
    let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicUsize::new(0)));
    let served = (format!("dataset.url=http://{}/sets/", listener.local_addr().unwrap()), requests.clone());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().map(Result::unwrap) {
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).for_each(drop);
            requests.fetch_add(1, Ordering::SeqCst);
            _ = write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n")
                .and(stream.write_all(&body));
        }
    });
    served
}

const SHD: [&str; 3] = ["dataset.kind=shd", "dataset.validation=false", "train.epochs=1"];

fn cached(sandbox: &Sandbox) -> Vec<String> {
    let names =
        std::fs::read_dir(sandbox.path("cache")).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
    std::collections::BTreeSet::from_iter(names.filter(|name| name != ".lock")).into_iter().collect()
}

#[test]
fn a_set_is_downloaded_once_and_never_by_check() {
    let (sandbox, archive) = (Sandbox::new(), zipped("half"));
    let sum = String::from_iter(Md5::digest(&archive).iter().map(|byte| format!("{byte:02x}")));
    let ((url, requests), sums) =
        (serve(200, archive.len(), archive), format!("dataset.md5={{train='{sum}',test='{sum}'}}"));
    let settings = [&SHD[..], &[&url, &sums]].concat();
    let checked = sandbox.succeed(&["check", "x.toml", SHD[0], &url]).stdout;
    assert!(checked.contains("7340 train, 816 validation, 2264 test") && checked.contains("700 x 19"), "{checked}");
    assert_eq!(requests.load(Ordering::SeqCst), 0);
    assert_eq!(sandbox.run("x.toml", &settings).metric("test", "samples"), [3.0]);
    assert!(sandbox.succeed(&["data", "fetch", "shd", &url]).stdout.contains("3 samples"));
    assert_eq!(
        (requests.load(Ordering::SeqCst), cached(&sandbox)),
        (2, vec!["shd_test.h5".into(), "shd_train.h5".into()])
    );
    assert_eq!(
        sandbox.name("x.toml", &settings),
        sandbox.name("x.toml", &[&SHD[..], &["dataset.path=cache"]].concat())
    );
}

#[test]
fn each_failure_has_its_message_and_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    for (status, length, sent, cause) in
        [(200, 0, 0, "is empty"), (200, 1000, 270, "(27%)"), (200, 9, 9, "should be f3252aeb"), (404, 0, 0, "404")]
    {
        let (url, _) = serve(status, length, vec![7; sent]);
        sandbox.fail(
            &[&["run", "x.toml", &url], &SHD[..]].concat(),
            1,
            &[cause, "/sets/shd_train.h5.zip", "cache/shd_train.h5"],
        );
        assert_eq!(cached(&sandbox), [""; 0]);
    }
    sandbox.write("cache/shd_train.h5.zip", zipped("half"));
    sandbox.write("cache/shd_test.h5", std::fs::read(fixture("half")).unwrap());
    assert!(
        sandbox
            .succeed(&[&["run", "x.toml"], &SHD[..]].concat())
            .stderr
            .contains("the published `shd` has [8156, 0, 2264]")
    );
}

#[test]
fn a_path_may_be_tonics_folder_and_nothing_is_downloaded_there() {
    let (sandbox, settings) =
        (Sandbox::new(), ["run", "x.toml", "dataset={kind='ssc',path='tonic'}", "train.epochs=1"]);
    sandbox.fail(&settings, 2, &["no ssc_train.h5 in", "tonic"]);
    ["train", "valid", "test"]
        .iter()
        .for_each(|part| sandbox.write(&format!("tonic/SSC/ssc_{part}.h5.zip"), zipped("half")));
    sandbox.succeed(&settings);
    assert_eq!(sandbox.results("results/x").metric("validation", "samples"), [3.0]);
}
