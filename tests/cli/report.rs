//! Figures, `report.html` and `summary.tex`.

use crate::sandbox::{Sandbox, numbers};

fn text(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path(name)).unwrap()
}

#[test]
fn users_text_stays_text_and_leads_no_file_astray() {
    let (sandbox, odd) = (Sandbox::new(), r#"<script>&"\input{x}_%$#/../é"#);
    let more = format!(
        "[variant.'{odd}']\n[variant.plain]\nseed = 2\n[figure.'/tmp/<b>']\nx = 'seed'\ny = 'test_loss'\nx_label = '{odd}'\ncaption = '{odd}'\n"
    );
    sandbox.write(
        "odd.toml",
        crate::sandbox::EXPERIMENT.replace("\"small\"", &format!("'{odd}'")) + &more.replace("/../é']", "/é']"),
    );
    sandbox.succeed(&["run", "odd.toml", "--out", "deep/out"]);
    let (page, figure) = (text(&sandbox, "deep/out/report.html"), text(&sandbox, "deep/out/figures/tmp-b.svg"));
    assert!(
        [page, figure]
            .iter()
            .all(|own| !own.contains("<script") && !own.contains("<b>\"") && own.contains("&lt;script&gt;&amp;"))
    );
    assert!(text(&sandbox, "deep/out/summary.tex").contains(r"\textbackslash{}input\{x\}\_\%\$\#"));
    assert_eq!(std::fs::read_dir(sandbox.path("deep")).unwrap().count(), 1);
    assert!(sandbox.path("deep/out/figures/confusion-script-input-x-_-é.pdf").exists());
}

#[test]
fn a_report_is_drawn_again_without_the_experiment_and_also_when_runs_are_missing() {
    let sandbox = Sandbox::new();
    let summary = sandbox.succeed(&["run", "x.toml", "sweep.seed=[1,2,3]", "--out", "out"]).stdout;
    let page = text(&sandbox, "out/report.html");
    std::fs::remove_file(sandbox.path("x.toml")).and(std::fs::remove_dir_all(sandbox.path("out/figures"))).unwrap();
    sandbox.write("out/figures/mine.png", "kept");
    assert_eq!((sandbox.succeed(&["report", "out"]).stdout, text(&sandbox, "out/report.html")), (summary, page));

    let mut runs = std::fs::read_dir(sandbox.path("out/runs")).unwrap().map(|run| run.unwrap().path());
    std::fs::remove_dir_all(runs.find(|run| run.to_string_lossy().contains("seed3")).unwrap()).unwrap();
    assert!(sandbox.succeed(&["report", "out"]).stderr.contains("1 of 3 runs are not finished"));
    assert!(
        text(&sandbox, "out/report.html").contains("Only 2 of 3") && text(&sandbox, "out/figures/mine.png") == "kept"
    );
    sandbox.fail(&["report", "out/figures"], 2, &["no results"]);
}

#[test]
fn a_figure_that_names_nothing_known_is_refused_before_training() {
    let sandbox = Sandbox::new();
    for (table, cause) in [
        ("{x='seed',y='test_acuracy'}", "did you mean `test_accuracy`"),
        ("{x='population.hiden.size',y='test_loss'}", "no key that this file sets"),
        ("{x='seed',y='test_accuracy',reference=[{x=1,y=93}]}", "0.932"),
    ] {
        sandbox.fail(&["run", "x.toml", &format!("figure.own={table}")], 2, &[cause]);
    }
}

/// `dL/dw = Σ p_I(arrival)`, and the figure has `λ_I = -p_I / tau`.
#[test]
fn the_adjoints_that_are_drawn_give_the_gradient() {
    let (sandbox, file) = (Sandbox::new(), crate::experiments::shipped("sequence.toml"));
    let settings = ["projection.feed={delay=[[1,3],[2,0]],learn=['weight']}", "optimizer.weight.rate=0"];
    let portrait: serde_json::Value =
        serde_json::from_slice(&sandbox.run(&file, &settings).bytes("portrait.json")).unwrap();
    let gradients = numbers(&sandbox.trace(&file, &settings)["gradients"]["feed"]["weight"]);
    for (synapse, (output, arrival)) in [(0, 1.0), (1, 3.0), (0, 12.0), (1, 10.0)].into_iter().enumerate() {
        let curve = numbers(&portrait["traces"][output]["backward"][1][1]);
        let lambda = curve.chunks(2).find(|point| point[0] == arrival).unwrap()[1];
        assert!((gradients[synapse] + 5.0 * lambda).abs() < 1e-6 && lambda != 0.0);
    }
}
