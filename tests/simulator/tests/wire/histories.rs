use std::time::Duration;

use serde_json::json;
use simulator::*;

use crate::client::*;

fn interfere(world: &mut World, rng: &mut fastrand::Rng) {
    let hosts: Vec<_> = world.all_instances().map(|host| host.id.clone()).collect();
    let host = &hosts[rng.usize(..hosts.len())];
    let provider = ["a", "b"][rng.usize(..2)];
    match rng.u8(..10) {
        0 => world.vanish(host),
        1 => world.terminate(host),
        2 => world.enter_standby(host),
        3 => world.disconnect_agent(host),
        4 if world.instance(host).is_registered() => world.set_instance_status(host, Status::Draining),
        5 => world.redeploy("web", "api", strategy(&[(provider, 1, 0)])).unwrap(),
        6 => world.scale_service("web", "api", rng.u32(..30)),
        7 => world.provider_mut(provider).breaks_tasks = rng.bool(),
        8 => world.start_instance_refresh("a-hosts"),
        _ => drop(world.try_run_task(TaskSpec::new("web", "job").runs_for(Duration::from_secs(90)))),
    }
}

#[tokio::test(start_paused = true)]
async fn counts_stay_true_and_nobody_is_blamed_under_random_interference() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let sim = two_groups();
        sim.set_faults(Faults { stale_reads: Duration::from_secs(2), ..Faults::default() });
        sim.with(|world| {
            world.switches = Switches::random(&mut rng);
            world.provider_mut("b").settings.managed_scaling = true;
            world.attach("web", &["b"]);
            world.add_service(ServiceSpec::daemon("web", "logs"));
        });
        let stack = sim.stack("s");
        let api = ServiceSpec::new("web", "api", 5).on("a").circuit_breaker(CircuitBreaker::RollBack);
        stack.create(&Template::new().service("Api", api)).await.expect(StackStatus::CreateComplete);
        for _ in 0..30 {
            sim.with(|world| interfere(world, &mut rng));
            pass(rng.u64(..100)).await;
            ecs(&sim, "DescribeServices", json!({ "services": ["api", "logs"] })).await.unwrap();
            sim.with(|world| {
                let wanted = world.all_tasks().filter(|task| task.group == "service:api" && task.wanted);
                let running = wanted.filter(|task| task.last_status == TaskStatus::Running).count();
                assert_eq!(world.service("web", "api").running as usize, running, "seed {seed}");
            });
        }
        sim.with(|world| world.delete_group("b-hosts"));
        let deletion = tokio::spawn(async move { stack.update(&Template::new()).await });
        assert_eq!(deletion.await.unwrap().failures(), "", "seed {seed}");
        sim.assert_no_violations();
    }
}
