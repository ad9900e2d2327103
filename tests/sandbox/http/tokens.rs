//! Where the token goes, and where it doesn't.

use super::*;

const ANY: &[&str] = &["GET /**"];

#[test]
fn the_token_goes_into_headers_that_carry_one() {
    let mut b = Bench::new();
    let api = secure(&mut b, welcome);
    open_for(&mut b, api.address, &["POST /**"], "");
    let line = format!(
        r#"curl -sSf -u "me:$PLAIN" -H "Private-Token: $PLAIN" -H "X-Padded: aaaa$PLAIN" -A $PLAIN \
             -d $PLAIN -o /dev/null {}$PLAIN; printf %s $PLAIN"#,
        api.url("/")
    );
    let stand_in = b.sandbox(&[], &line).exits(0).out;
    assert!(stand_in.len() == TOKEN.len() && stand_in != TOKEN, "{stand_in}");
    let Request { headers, path, body, .. } = api.last();
    assert_eq!([&headers["authorization"], &headers["private-token"]], [basic().as_str(), TOKEN]);
    assert_eq!(
        [&headers["x-padded"][4..], &headers["user-agent"], &path[1..], &body],
        [&stand_in; 4]
    );
}

#[test]
fn the_token_goes_only_with_the_requests_of_its_own_entry() {
    let mut b = Bench::new();
    let api = secure(&mut b, welcome);
    let other = secure(&mut b, welcome);
    let without_token = |host| format!("[[policy.http]]\nhost = '{host}'\nallow = ['GET /**']\n");
    let more = without_token(api.address) + &without_token(other.address);
    open_for(&mut b, api.address, &["GET /own"], &more);
    let urls = [api.url("/own"), api.url("/public"), other.url("/own")].join(" ");
    b.sandbox(&[], &format!("{CURL} {urls}")).exits(0);
    let requests = [api.requests(), other.requests()].concat();
    let has_token = requests.iter().map(|request| request.headers["authorization"] == bearer());
    assert_eq!(has_token.collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn the_token_needs_tls_that_rune_has_verified() {
    let mut b = Bench::new();
    let api = secure(&mut b, welcome);
    let plain = Server::start(welcome);
    open_for(&mut b, "127.0.0.1", ANY, "");
    b.env.remove("SSL_CERT_FILE");
    let out = b.sandbox(&[], &format!("{CURL} {} -k {}", plain.url("/"), api.url("/"))).out;
    assert!(out.starts_with("welcome") && out.contains("certificate is not trusted"), "{out}");
    assert_ne!(plain.last().headers["authorization"], bearer());
    assert_eq!(seen(&api), [""; 0]);
}

#[test]
fn a_reply_that_repeats_the_token_is_masked() {
    let mut b = Bench::new();
    let api = secure(&mut b, |request| {
        let sent = &request.headers["authorization"];
        let echo = page("text/plain", format!("{sent} again {sent}")).header("X-Echo", sent);
        match request.path.as_str() {
            "/packed" => echo.header("Content-Encoding", "gzip"),
            _ => Reply { delivery: Delivery::Bytewise, ..echo },
        }
    });
    open_for(&mut b, api.address, ANY, "");
    let url = api.url("/");
    let line = format!(
        r#"set -e; {CURL} --compressed -r 0-9 -D head {url} > body
           test "$(cat body)" = "Bearer $PLAIN again Bearer $PLAIN"; grep -q "Bearer $PLAIN" head
           curl -sSi -u "me:$PLAIN" {url}; {CURL} -i {url}packed"#
    );
    let out = b.sandbox(&["-M"], &line).exits(0).out;
    assert!(out.contains("again Basic ") && out.contains("compressed its reply unasked"), "{out}");
    assert!(!out.contains(TOKEN) && !out.contains(&basic()[12..24]), "{out}");
    let headers = &api.requests()[0].headers;
    assert!(headers["accept-encoding"] == "identity" && !headers.contains_key("range"));
}

#[test]
fn no_header_gets_the_reply_to_a_token_packed_or_in_parts() {
    let mut b = Bench::new();
    let api = secure(&mut b, welcome);
    open_for(&mut b, api.address, ANY, "");
    let dropped = ["accept_encoding", "if-range", "range", "request-range", "x-ms-range"];
    let sent = dropped.map(|name| format!("-H '{}: 1'", name.to_uppercase())).join(" ");
    b.sandbox(&[], &format!("{CURL} {sent} -H 'X-Other: 1' {}", api.url("/"))).exits(0);
    let headers = api.last().headers;
    assert_eq!([&headers["authorization"], &headers["x-other"]], [bearer().as_str(), "1"]);
    for name in dropped {
        assert!(!headers.contains_key(name), "{name}");
    }
}

#[test]
fn no_variable_hands_the_token_to_a_command() {
    on(Host::MAIN, |b| {
        open_for(b, NAME, ANY, "pass_env = ['PLAIN', 'COPY', 'MIRROR']\ntoolchains = ['node']");
        b.set_env("COPY", TOKEN);
        b.set_env("NODE_ENV", TOKEN);
        b.set_env("MIRROR", format!("https://me:{TOKEN}@{NAME}/"));
        let line = format!(
            r#"env; cat /proc/$PPID/environ; grep -r '{}[0-9]' $TMPDIR
               test "$COPY $NODE_ENV $MIRROR" = "$PLAIN $PLAIN https://me:$PLAIN@{NAME}/""#,
            &TOKEN[..TOKEN.len() - 1]
        );
        let run = b.sandbox(&[], &line).exits(0);
        assert!(!run.out.contains(TOKEN), "{}", run.out);
    });
}

#[test]
fn the_token_is_a_known_secret_whatever_its_name() {
    let mut b = Bench::new();
    open_for(&mut b, NAME, ANY, "");
    b.write("notes", format!("it is {TOKEN}"));
    let model = b.model([call("read_file", json!({"path": "notes"})), say("done")]);
    b.rune(&[]).exits(0);
    assert!(model.results()[0].contains("it is [redacted]"), "{:?}", model.results());
}

#[test]
fn a_sandboxed_hook_and_a_sandboxed_server_get_the_stand_in() {
    let mut b = Bench::new();
    let api = secure(&mut b, welcome);
    let [hook, server] = ["hook", "server"].map(|name| {
        format!(
            "curl -sS -H \"Private-Token: $PLAIN\" -o /dev/null {}{name}; env > {name}",
            api.url("/")
        )
    });
    let more = format!(
        "[[hooks.Stop]]\nhooks = [{{type = 'command', sandbox = true, command = '{hook}'}}]
         [mcp_servers.own]\ncommand = 'sh'\nargs = ['-c', '{server}']\nsandbox = true
         env = {{COPY = '${{PLAIN}}'}}"
    );
    open_for(&mut b, api.address, ANY, &more);
    let _model = b.model([say("done")]);
    b.rune(&["-M"]).exits(0);
    assert_eq!(seen(&api), ["GET /server", "GET /hook"]);
    assert!(api.requests().iter().all(|request| request.headers["private-token"] == TOKEN));
    let variables = b.read("hook") + &b.read("server");
    assert!(variables.contains("COPY=") && !variables.contains(TOKEN), "{variables}");
}
