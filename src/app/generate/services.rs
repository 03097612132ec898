//! What the template of the compose file is told. Blank nodes have no order, so each list is sorted by its content.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::app::graph::{Graph, Node};

const USUAL_PORT: &str = "8000";

pub fn all(graph: &Graph, app: Node) -> Value {
    let others = graph.every("arch:Container").into_iter().filter(|it| *it != app && it.has("deploy:artifact"));
    [service(app, true)].into_iter().chain(others.map(|container| service(container, false))).collect()
}

fn service(container: Node, is_app: bool) -> Value {
    let (artifact, health) = (container.one("deploy:artifact"), container.one("deploy:healthcheck"));
    let bindings = container.all("deploy:configuration").into_iter().flat_map(|it| it.all("deploy:binding"));
    let volume =
        |it: Node| json!({"path": it.one("deploy:mountPath").text(), "name": it.one("deploy:volumeName").text()});
    let needs = [container.all("deploy:dependsOn"), container.all("deploy:proxies")].concat().into_iter();
    json!({
        "name": container.local(),
        "app": is_app,
        "image": artifact.one("deploy:reference").text(),
        "version": artifact.one("deploy:version").text(),
        "context": artifact.one("deploy:build").one("deploy:context").text(),
        "dockerfile": artifact.one("deploy:build").one("deploy:dockerfile").text(),
        "bindings": sorted(bindings.map(binding)),
        "ports": ports(container),
        "volumes": sorted(container.all("deploy:volume").into_iter().map(volume)),
        "probe": health.one("deploy:probe").text(),
        "interval": health.one("deploy:interval").text(),
        "needs": sorted(needs.map(|it| json!({"name": it.local(), "healthy": it.has("deploy:healthcheck")}))),
        "replicas": container.one("deploy:replicas").text(),
        "cpu": container.one("deploy:cpu").text(),
        "memory": container.one("deploy:memory").text(),
    })
}

fn binding(binding: Node) -> Value {
    let (other, name) = (binding.one("deploy:serviceOf"), binding.one("deploy:secretName"));
    let url = format!("http://{}:{}", other.local(), ports(other)[0]["container"].as_str().unwrap_or(USUAL_PORT));
    json!({
        "key": binding.one("deploy:key").text(),
        "secret": if name.exists() { name.text() } else { binding.one("deploy:secretRef").local() },
        "file": binding.one("deploy:secretFile").text(),
        "value": if other.exists() { &url } else { binding.one("deploy:value").text() },
    })
}

fn ports(container: Node) -> Value {
    let port = |it: Node| json!({"container": it.one("deploy:containerPort").text(), "published": it.one("deploy:publishedPort").text()});
    sorted(container.all("deploy:port").into_iter().map(port))
}

fn sorted(records: impl Iterator<Item = Value>) -> Value {
    records.map(|record| (record.to_string(), record)).collect::<BTreeMap<_, _>>().into_values().collect()
}
