//! The README, the getting-started page and the guides, run as they are written.

mod ci;
mod first_steps;
mod jobs;
mod page;
mod pipelines;
mod troubleshooting;

use std::fs;

use crate::support::*;
use page::Page;

const CART: &str = "def total(prices, percent_off):\n    return sum(prices) - percent_off\n";
const CART_TEST: &str = "import unittest, cart\nclass Test(unittest.TestCase):\n    \
    def test_discount(self):\n        self.assertEqual(cart.total([150, 50], 10), 180)\n";
const CART_FIX: &str = "* (100 - percent_off) / 100";

/// Commits the project of the getting-started page, whose test fails.
fn commit_cart(b: &Bench) {
    b.commit(&[("cart.py", CART), ("test_cart.py", CART_TEST), (".gitignore", "__pycache__\n")]);
}

fn read_cart() -> Reply {
    call("read_file", json!({"path": "cart.py"}))
}

fn fix_cart() -> Reply {
    call("apply_patch", json!({"path": "cart.py", "search": "- percent_off", "replace": CART_FIX}))
}

/// Commits a fault for a review to find, and gives that review.
fn commit_injection(b: &Bench) -> Reply {
    b.commit(&[("orders.py", "def find(db, name):\n    return db.run('SELECT ' + name)\n")]);
    let finding = json!({
        "file": "orders.py", "line": 2, "severity": "high", "title": "SQL injection",
        "body": "`name` comes from the request. Pass it as a parameter.",
    });
    say(&json!({"summary": "The new query can be injected.", "findings": [finding]}).to_string())
}

#[test]
fn every_guide_is_run_by_a_test() {
    let paths_in = |folder| fs::read_dir(in_project(folder)).unwrap().map(|it| it.unwrap().path());
    let tests: String =
        paths_in("tests/guides").map(|path| fs::read_to_string(path).unwrap()).collect();
    for guide in paths_in("docs/guides") {
        let opening =
            format!("Page::open(\"docs/guides/{}\")", guide.file_name().unwrap().display());
        assert!(tests.contains(&opening), "no test has {opening}");
    }
}
