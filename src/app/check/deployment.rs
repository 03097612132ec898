//! The containers, as far as the compose file needs them.

use super::checker::Checker;
use crate::app::graph::Node;
use crate::app::model::app_container;
use crate::text::{Code, Span};

impl<'g> Checker<'g> {
    pub(super) fn deployment(&mut self) {
        let (app, containers) = (app_container(self.graph), self.graph.every("arch:Container"));
        if !app.exists() && self.report.error_count() == 0 {
            self.report.add(
                Code::MissingEdge,
                Span::default(),
                "no `arch:Container` has a `seam:executes`, or a `seam:exposes` of a route",
            );
        }
        if app.one("deploy:replicas").number().is_some_and(|replicas| replicas != 1.0) {
            self.error(
                Code::Unsupported,
                app.one("deploy:replicas"),
                format!("{app} keeps its state in SQLite, so it has one replica"),
            );
        }
        self.distinct("name", containers.iter().map(|it| (it.local().to_lowercase(), *it)));
        for container in containers {
            let is_deployed =
                container.edges().any(|it| it.predicate.starts_with("deploy:") && it.predicate != "deploy:storeKind");
            let is_needed = ["deploy:dependsOn", "deploy:proxies", "deploy:serviceOf"]
                .iter()
                .any(|it| container.subject(it).exists());
            if container == app || is_deployed || is_needed {
                self.plain_name(container);
                self.service(container);
            }
            if container != app && is_deployed && container.has("seam:executes") {
                self.error(
                    Code::Unsupported,
                    container,
                    format!("one host runs every process, as {app}, so {container} can't be deployed"),
                );
            } else if container != app && (is_deployed || is_needed) {
                self.need(container, "deploy:artifact");
            }
        }
    }

    fn service(&mut self, container: Node<'g>) {
        let artifact = container.one("deploy:artifact");
        if !artifact.has("deploy:build") {
            self.need(artifact, "deploy:reference");
        }
        let bindings: Vec<Node> =
            container.all("deploy:configuration").iter().flat_map(|it| it.all("deploy:binding")).collect();
        let keyed = bindings.iter().filter(|binding| binding.has("deploy:key"));
        self.distinct("key", keyed.map(|it| (it.one("deploy:key").text(), it.at(it.one("deploy:key").span))));
        for binding in bindings.iter().map(|binding| binding.declaration()) {
            if ["deploy:value", "deploy:secretRef", "deploy:serviceOf"].iter().filter(|it| binding.has(it)).count() != 1
            {
                self.broken(
                    binding,
                    format!("{binding} needs exactly one of `deploy:value`, `deploy:secretRef` and `deploy:serviceOf`"),
                );
            }
        }
        let volumes = container.all("deploy:volume").into_iter().flat_map(|it| it.all("deploy:volumeName"));
        for name in
            bindings.iter().flat_map(|it| [it.all("deploy:key"), it.all("deploy:secretName")].concat()).chain(volumes)
        {
            if name.text().is_empty() || !name.text().chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
            {
                self.error(Code::Unsupported, name, format!("{name} may have only letters, digits and `._-`"));
            }
        }
        let ports = container.all("deploy:port").into_iter();
        for port in ports.flat_map(|it| [it.all("deploy:containerPort"), it.all("deploy:publishedPort")].concat()) {
            if port.number().is_some_and(|number| !(1.0..=65_535.0).contains(&number)) {
                self.error(Code::TypeClash, port, "a port is from 1 to 65535".to_owned());
            }
        }
    }
}
