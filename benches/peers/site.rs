//! One simulated account with the busy fleet in it, served on loopback.

use std::ffi::OsStr;
use std::process::Stdio;

use simulator::*;
use strum::{Display, VariantArray};
use tempfile::TempDir;
use tokio::process::Command;

use crate::fleet::{CLUSTER, Fleet, GROUP, Load, PROVIDER, properties};
use crate::{Contender, cdk_hook, support};

const FLEET: Fleet = Fleet { load: Load::Busy, instances: 10 };

/// What stands between a scale-in and the hosts' tasks.
#[derive(Clone, Copy, PartialEq, Display, VariantArray)]
pub enum Guards {
    #[strum(to_string = "Protected, managed draining")]
    Both,
    /// AWS doesn't say whether detaching a provider removes its draining hook. In `Both`, it stays.
    #[strum(to_string = "The same, if a detach removes ECS's hook")]
    BothUntilDetached,
    /// The only kind of fleet to which CDK adds its hook by itself.
    #[strum(to_string = "Neither")]
    Neither,
}

pub struct Site {
    pub sim: Simulator,
    pub folder: TempDir,
    stack: Stack,
    server: Server,
}

impl Site {
    pub async fn deploy(guards: Guards, contender: Contender) -> Self {
        let params = Params { wall_clock: true, ..Params::default() };
        let switches = Switches {
            detach_removes_draining_hook: guards == Guards::BothUntilDetached,
            ..Switches::default()
        };
        let sim = support::simulator_with(1, params, switches);
        let (mut group, mut provider) =
            (GroupSpec::new(GROUP, CLUSTER, FLEET.instances), ProviderSpec::new(PROVIDER, GROUP));
        match guards {
            Guards::Both | Guards::BothUntilDetached => group = group.protected(),
            Guards::Neither => provider = provider.without_managed_draining(),
        }
        if contender == Contender::CdkHook {
            group = group.hook(cdk_hook::NAME, cdk_hook::TIMEOUT);
        }
        sim.with(|world| world.add_cluster(CLUSTER));
        let stack = sim.stack("test");
        if matches!(contender, Contender::Function | Contender::CdkHook) {
            let mut template = Template::new().group("Group", group).provider("Provider", provider);
            if contender == Contender::Function {
                template = template.custom("Providers", support::PROVIDERS, properties());
            }
            stack.create(&template).await.expect(StackStatus::CreateComplete);
        } else {
            sim.with(|world| {
                world.add_group(group);
                world.add_provider(provider);
            });
        }
        if contender != Contender::Function {
            sim.with(|world| world.attach(CLUSTER, &[PROVIDER]));
        }
        let has_registered =
            |world: &mut World| world.registered_in(CLUSTER).count() == FLEET.instances as usize;
        assert!(sim.wait_until(crate::PATIENCE, has_registered).await);
        sim.with(|world| FLEET.add_load(world));
        Self { server: sim.serve().await, folder: TempDir::new().expect("a folder can be made"), sim, stack }
    }

    /// Returns how many tasks the fleet then runs.
    pub fn start_jobs(&self) -> u32 {
        self.sim.with(|world| FLEET.start_jobs(world));
        FLEET.tasks()
    }

    pub async fn delete_stack(&self) -> bool {
        self.stack.delete().await.status == StackStatus::DeleteComplete
    }

    /// A process that knows no AWS but this simulator. Only the table goes to standard output.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.server.aws_environment()).current_dir(&self.folder);
        command.env("AWS_DEFAULT_REGION", self.sim.params().region).env("HOME", self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::null()).kill_on_drop(true);
        command
    }

    /// Otherwise a peer could fail for the simulator's fault.
    pub fn assert_every_call_was_modelled(&self) {
        let mut unknown = self.sim.violations();
        unknown.retain(|violation| violation.kind == ViolationKind::UnknownOperation);
        assert_eq!(unknown, []);
    }
}

/// A path that `run` passes on.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: start this with benches/peers/run"))
}
