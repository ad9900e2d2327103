//! Certificates and proxies.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, mpsc};
use std::thread;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::*;

/// A model behind TLS, with a certificate for `name` from a new authority, `ca.pem` in the
/// workspace.
fn secure_model(b: &mut Bench, name: &str) -> Server {
    secure_model_checking(b, name, false)
}

/// The same, which may ask clients for a certificate such as `client.pem`.
fn secure_model_checking(b: &mut Bench, name: &str, checks_clients: bool) -> Server {
    let issue = |options: &str| {
        let common = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let output = b
            .program("openssl")
            .args(common.split(' ').chain(options.split(' ')))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    issue("-subj /CN=authority -keyout ca.key -out ca.pem");
    issue(&format!(
        "-subj /CN=model -keyout model.key -out model.pem -CA ca.pem -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName={name}"
    ));
    let chain = vec![CertificateDer::from_pem_file(b.work.join("model.pem")).unwrap()];
    let key = PrivateKeyDer::from_pem_file(b.work.join("model.key")).unwrap();
    #[allow(deprecated, reason = "ring is the provider that Rune itself uses")]
    let builder =
        ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let builder = if checks_clients {
        issue(
            "-subj /CN=client -keyout client.key -out client.pem -CA ca.pem -CAkey ca.key \
             -addext basicConstraints=CA:FALSE",
        );
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(b.work.join("ca.pem")).unwrap()).unwrap();
        let crypto = builder.crypto_provider().clone();
        let verifier =
            rustls::server::WebPkiClientVerifier::builder_with_provider(roots.into(), crypto);
        builder.with_client_cert_verifier(verifier.build().unwrap())
    } else {
        builder.with_no_client_auth()
    };
    let model = Server::start_tls(builder.with_single_cert(chain, key).unwrap(), |_| say("done"));
    b.set_env("RUNE_BASE_URL", model.url("/v1"));
    b.set_env("RUNE_MODEL", "scripted");
    b.set_env("SSL_CERT_FILE", "ca.pem");
    model
}

/// A proxy that joins one client to `target`, and reports what the client asked.
fn tunnel(target: SocketAddr) -> (SocketAddr, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (report, asked)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        let (client, server) = (&listener.accept()?.0, &TcpStream::connect(target)?);
        let head = BufReader::new(client)
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty());
        report.send(head.collect::<Vec<_>>().join("\n")).unwrap();
        { client }.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        thread::scope(|scope| {
            scope.spawn(|| io::copy(&mut { server }, &mut { client }));
            let _ = io::copy(&mut { client }, &mut { server });
            server.shutdown(Shutdown::Both)
        })
    });
    (address, asked)
}

#[test]
fn a_gateway_gets_the_client_certificate_from_files_or_from_text() {
    let mut b = Bench::new();
    let model = secure_model_checking(&mut b, "IP:127.0.0.1", true);
    b.rune(&["--max-retries", "0"]).exits(1);
    assert!(model.requests().is_empty());

    b.config("client_cert = 'client.pem'\nclient_key = 'client.key'");
    assert_eq!(b.rune(&[]).exits(0).out, "done\n");
    b.config(&format!("client_cert = '''{}{}'''", b.read("client.key"), b.read("client.pem")));
    assert_eq!(b.rune(&[]).exits(0).out, "done\n");

    for (settings, problem) in [
        ("client_cert = 'client.pem'", "no PEM private key"),
        ("client_cert = 'client.pem'\nclient_key = 'model.key'", "does not fit"),
        ("client_key = 'client.key'", "needs `client_cert`"),
    ] {
        b.config(settings);
        assert_has(&b.rune(&["--json"]).exits(2).error(), &[problem]);
    }
}

#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let mut b = Bench::new();
    let _model = secure_model(&mut b, "IP:127.0.0.1");
    assert_eq!(b.rune(&[]).exits(0).out, "done\n");

    b.env.remove("SSL_CERT_FILE");
    let error = b.rune(&["--json"]).exits(1).error();
    assert!(
        error.contains("certificate")
            && error.contains("SSL_CERT_FILE")
            && !error.contains("tried"),
        "{error}"
    );

    b.write("roots/ours.pem", b.read("ca.pem"));
    b.set_env("SSL_CERT_DIR", "roots");
    b.rune(&[]).exits(0);
}

#[test]
fn a_certificate_for_another_name_is_refused() {
    let mut b = Bench::new();
    let model = secure_model(&mut b, "DNS:other.invalid");
    assert_has(&b.rune(&["--json"]).exits(1).error(), &["not valid for name"]);
    assert!(model.requests().is_empty());
}

#[test]
fn a_bundle_that_cannot_be_read_is_named() {
    let mut b = Bench::new();
    let _model = secure_model(&mut b, "IP:127.0.0.1");
    b.set_env("SSL_CERT_FILE", "absent.pem");
    assert_has(&b.rune(&["--json"]).exits(1).error(), &["absent.pem"]);
}

#[test]
fn https_goes_through_the_proxy() {
    for variable in ["HTTPS_PROXY", "https_proxy"] {
        let mut b = Bench::new();
        let model = secure_model(&mut b, "IP:127.0.0.1");
        let (proxy, asked) = tunnel(model.address);
        b.set_env(variable, format!("http://me:word@{proxy}"));
        assert_eq!(b.rune(&[]).exits(0).out, "done\n");
        let head = asked.try_recv().unwrap();
        assert_has(&head, &[&format!("CONNECT {}", model.address)]);
        assert_has(&head, &["Basic bWU6d29yZA=="]);
    }
}

#[test]
fn a_proxy_that_refuses_is_named_and_no_proxy_goes_around_it() {
    let mut b = Bench::new();
    let _model = secure_model(&mut b, "IP:127.0.0.1");
    let proxy = Server::scripted([fail(407, json!("who?"))]);
    b.set_env("HTTPS_PROXY", format!("http://me:password@{}", proxy.address));
    let run = b.rune(&["--json", "--max-retries", "0"]).exits(1);
    assert_has(&run.error(), &[&format!("the proxy {}", proxy.address)]);
    assert!(!run.err.contains("password"));

    b.set_env("NO_PROXY", "example.invalid, 127.0.0.0/8");
    b.rune(&[]).exits(0);
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
fn copilots_exchange_and_its_login_use_the_proxy_too() {
    let mut b = Bench::new();
    let github = secure_model(&mut b, "IP:127.0.0.1");
    let proxy = Server::scripted([fail(403, json!("no"))]);
    b.set_env("HTTPS_PROXY", proxy.url(""));
    b.set_env("RUNE_COPILOT_TOKEN_URL", github.url("/token"));
    b.set_env("RUNE_COPILOT_LOGIN_URL", github.url(""));
    b.rune(&["--api-key", "ghu_0123456789", "--max-retries", "0"]).exits(1);
    b.rune(&["login"]).exits(1);
    assert_eq!((proxy.requests().len(), github.requests().len()), (2, 0));
}
