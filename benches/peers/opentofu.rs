//! OpenTofu with the AWS provider, which takes the fleet over and then destroys it.

use std::fs;
use std::path::Path;

use crate::site::{Site, setting};

pub struct OpenTofu<'a>(&'a Site);

impl<'a> OpenTofu<'a> {
    pub async fn import(site: &'a Site, with_recipe: bool) -> Self {
        let recipe = with_recipe.then_some("examples/terraform/drain.tf");
        for file in ["benches/peers/fleet.tf"].into_iter().chain(recipe) {
            let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
            let copy = site.folder.path().join(source.file_name().expect("it has a name"));
            fs::copy(source, copy).expect("the configuration can be copied");
        }
        let opentofu = Self(site);
        let plugins = format!("-plugin-dir={}/plugins", setting("PEER_OPENTOFU"));
        assert!(opentofu.run(&["init", &plugins]).await && opentofu.run(&["apply", "-auto-approve"]).await);
        opentofu
    }

    pub async fn destroy(&self) -> bool {
        self.run(&["destroy", "-auto-approve"]).await
    }

    async fn run(&self, arguments: &[&str]) -> bool {
        let binaries = Path::new(env!("CARGO_BIN_EXE_ecs-capacity")).parent().expect("it is in a folder");
        let mut tofu = self.0.command(format!("{}/bin/tofu", setting("PEER_OPENTOFU")));
        tofu.env("PATH", format!("{}:/usr/bin:/bin", binaries.display())).env("CHECKPOINT_DISABLE", "1");
        tofu.args(arguments).arg("-no-color").status().await.expect("OpenTofu starts").success()
    }
}
