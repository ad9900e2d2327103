//! Signals and limits of the process, under strain.

use nix::sys::signal::Signal;

use crate::support::*;

#[test]
fn a_signal_is_heard_while_nobody_reads_the_output() {
    let mut b = Bench::new();
    let model = b.model([say(&"A long answer. ".repeat(50_000))]);
    let mut rune = Running::start(b.command(&["--jsonl", "--output-dir", "out"])).feed("go");
    let mut stdout = rune.child.stdout.take().unwrap();
    wait_for("the request", || model.requests().len() == 1);
    std::io::Read::read_exact(&mut stdout, &mut [0; 5000]).unwrap();
    rune.signal(Signal::SIGTERM);
    assert_ne!(rune.finish().code, 0);
    assert!(b.exists("out/result.json"));
}

#[test]
fn a_hangup_ends_a_run_in_order_except_under_nohup() {
    let mut b = Bench::new();
    let model = b.model([Reply { stalls: true, ..say("") }]);
    let rune = Running::start(b.command(&["--json"])).feed("go");
    wait_for("the request", || model.requests().len() == 1);
    rune.signal(Signal::SIGHUP);
    let result = rune.finish().exits(129).json();
    assert_eq!(
        json!([result["stop_reason"], result["exit_code"], result["error"]]),
        json!(["UserInterrupt", 129, "interrupted by SIGHUP"])
    );

    let mut nohup = b.program("nohup");
    nohup.arg(Bench::binary()).arg("--json");
    let rune = Running::start(nohup).feed("go");
    wait_for("the request", || model.requests().len() == 2);
    let status = std::fs::read_to_string(format!("/proc/{}/status", rune.child.id())).unwrap();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    assert_eq!(u64::from_str_radix(ignored, 16).unwrap() & 1, 1);
}

#[test]
fn the_soft_limit_on_open_files_is_raised() {
    let b = Bench::new();
    let mut shell = b.program("sh");
    let line =
        "ulimit -n 900; ulimit -Sn 100; exec \"$0\" sandbox --unrestricted -- sh -c 'ulimit -n'";
    shell.args(["-c", line]).arg(Bench::binary());
    assert_eq!(Running::start(shell).finish().exits(0).out, "900\n");
}
