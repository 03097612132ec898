//! What every HTTP client of Ultra's has in common.

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

/// A client that follows no redirect, which would carry a key to another host, and takes no proxy to this machine.
pub fn client_for(url: &Url) -> ClientBuilder {
    let client =
        Client::builder().user_agent(concat!("ultra/", env!("CARGO_PKG_VERSION"))).redirect(redirect::Policy::none());
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unspecified(),
        None => false,
    };
    match (is_local, url.scheme()) {
        // Reading the system's certificates takes longer than a short run does.
        (true, "http") => client.no_proxy().tls_certs_only([]),
        (true, _) => client.no_proxy(),
        _ => client,
    }
}
