//! Shared delays and sparse projections.

use crate::sandbox::{Sandbox, distance, numbers};

#[test]
fn a_shared_delay_acts_like_equal_ones_and_gets_the_sum_of_their_gradients() {
    let (sandbox, size) = (Sandbox::new(), "population.hidden.size=2");
    for (kind, shared, each, groups) in [
        ("axonal", "[1,2.5,4]", "[[1,1],[2.5,2.5],[4,4]]", vec![vec![0, 1], vec![2, 3], vec![4, 5]]),
        ("dendritic", "[1,3.5]", "[[1,3.5],[1,3.5],[1,3.5]]", vec![vec![0, 2, 4], vec![1, 3, 5]]),
    ] {
        let shared = format!("projection.feed={{delay_kind='{kind}',delay={shared}}}");
        for clock in ["simulation.dt=0.5", "simulation.dt=false"] {
            let found = sandbox.trace("x.toml", &[size, clock, &shared]);
            let expected = sandbox.trace("x.toml", &[size, clock, &format!("projection.feed.delay={each}")]);
            assert_eq!((&found["loss"], &found["spikes"]), (&expected["loss"], &expected["spikes"]));
            let by_synapse = numbers(&expected["gradients"]["feed"]["delay"]);
            let sums: Vec<f64> = groups.iter().map(|group| group.iter().map(|&k| by_synapse[k]).sum()).collect();
            assert!(
                sums.iter().all(|&sum| sum != 0.0)
                    && distance(&numbers(&found["gradients"]["feed"]["delay"]), &sums) < 1e-12
            );
        }
        let results = sandbox.run("x.toml", &[size, &shared]);
        assert_eq!(results.tensors("last")["feed.delay"].len(), groups.len());
        assert_eq!(results.summary("parameters"), (6 + groups.len() + 8 + 4) as f64);
    }
}

#[test]
fn a_synapse_that_is_masked_out_stays_zero_under_adam_and_revival() {
    let (sandbox, mask) = (Sandbox::new(), [1u8, 0, 0, 1, 1, 0]);
    let header = format!("{:<117}\n", "{'descr': '|b1', 'fortran_order': False, 'shape': (3, 2), }");
    sandbox.write("mask.npy", [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &mask].concat());
    let forms = ["[[1,0],[0,1],[1,0]]", "[[true,false],[false,true],[true,false]]", "{file='mask.npy'}"];
    let [first, others @ ..] = forms.map(|form| {
        let silent = ["population.hidden={size=2,revive={step=1.5,silent=0}}", "projection.feed.weight=0.1"];
        sandbox.run("x.toml", &[silent[0], silent[1], &format!("projection.feed.mask={form}")])
    });
    let weights = &first.tensors("last")["feed.weight"];
    assert!(
        weights.iter().zip(mask).all(|(&weight, exists)| if exists == 1 { weight > 1.0 } else { weight == 0.0 }),
        "{weights:?}"
    );
    assert!(others.iter().all(|other| other.tensors("last") == first.tensors("last")));
    assert_eq!(first.summary("parameters"), f64::from(3 + 3 + 8 + 4));
}

#[test]
fn a_probability_keeps_that_share_of_the_synapses_by_the_seed() {
    let exists = |seed| -> Vec<bool> {
        let results =
            Sandbox::new().run("x.toml", &["population.hidden.size=100", "projection.loop.probability=0.2", seed]);
        results.tensors("last")["loop.weight"].iter().map(|&weight| weight != 0.0).collect()
    };
    // Five standard deviations of the count.
    assert!(exists("seed=1").into_iter().filter(|&exists| exists).count().abs_diff(2000) < 200);
    assert_ne!(exists("seed=1"), exists("seed=2"));
}

#[test]
fn a_wiring_that_does_not_fit_is_refused() {
    for (setting, cause) in [
        ("{mask=[[1,0]]}", "is 1 x 2, but the projection is 3 x 19"),
        ("{mask=[[0.5]]}", "0 or 1"),
        ("{mask=0.5}", "probability"),
        ("{mask=[[1]],probability=0.5}", "not both"),
        ("{probability=20}", "from 0 to 1"),
        ("{delay_kind='axonal',delay=[1,2]}", "has 3 sources"),
        ("{delay_kind='axon'}", "did you mean `axonal`"),
    ] {
        Sandbox::new().fail(&["check", "x.toml", &format!("projection.feed={setting}")], 2, &[cause]);
    }
}
