//! What a preview keeps between runs: the size and the constraints of each task definition.
//!
//! They take a call each, which is most of a large cluster's preview, and a revision never changes. A file
//! that can't be read or written only costs time. `drain` reads everything afresh.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::observer::Observer;
use crate::model::placement::TaskDefinition;
use crate::stored::id::Digest;

/// Old revisions pile up, so a file that has grown past this is begun again.
const MOST_KEPT: usize = 20_000;

pub struct Cache {
    path: PathBuf,
    loaded: usize,
}

impl Cache {
    /// `None` if the user has no directory for caches.
    pub fn load(observer: &mut Observer) -> Option<Self> {
        let given =
            ["XDG_CACHE_HOME", "LOCALAPPDATA"].into_iter().find_map(std::env::var_os).map(PathBuf::from);
        let directory =
            given.filter(|it| it.is_absolute()).or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
        // An emulator uses the same ARNs for other things, and another release may read more of each.
        let endpoint = observer.endpoint_url.clone().or_else(|| std::env::var("AWS_ENDPOINT_URL").ok());
        let source = Digest::of([env!("CARGO_PKG_VERSION"), &observer.region, &endpoint.unwrap_or_default()]);
        let path = directory.join("ecs-capacity").join(format!("task-definitions-{source}.json"));
        let read = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let known: BTreeMap<String, TaskDefinition> =
            read.filter(|it: &BTreeMap<_, _>| it.len() <= MOST_KEPT).unwrap_or_default();
        let loaded = known.len();
        observer.aws.task_definitions.extend(known.into_iter().map(|(arn, it)| (arn, Some(it))));
        Some(Self { path, loaded })
    }

    pub fn save(self, observer: &Observer) -> Option<()> {
        let found = observer.aws.task_definitions.iter().filter_map(|(arn, it)| Some((arn, it.as_ref()?)));
        let found = Some(BTreeMap::from_iter(found)).filter(|found| found.len() > self.loaded)?;
        std::fs::create_dir_all(self.path.parent()?).ok()?;
        std::fs::write(&self.path, serde_json::to_vec(&found).ok()?).ok()
    }
}
