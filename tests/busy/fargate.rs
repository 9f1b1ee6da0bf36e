//! A small fleet in a cluster whose other tasks are on Fargate, so that no host counts them.

use simulator::*;
use tokio::time::sleep;

use crate::fixture::*;

#[tokio::test(start_paused = true)]
async fn three_hosts_beside_twenty_thousand_fargate_tasks_take_a_few_calls_a_pass() {
    let site = Setup::new().group(|group| group.sizes(3, 3, 3)).deploy().await;
    site.sim.with(|world| {
        world.attach(CLUSTER, &["FARGATE"]);
        (0..20_000).for_each(|_| _ = world.run_task(job().on("FARGATE")));
    });
    let task = site.run_on_first(job().runs_for(seconds(60)).stop_time(seconds(60)));
    let sent = site.sim.send(site.delete_request());
    sleep(seconds(100)).await;
    assert_eq!(site.sim.instance(&site.hosts[0]).lifecycle, Lifecycle::InService, "its task is stopping");
    let answer = sent.answer().await;
    assert_succeeded(&answer);
    site.assert_drained();
    site.assert_ended_by_itself(task);

    let passes = site.sim.count("DescribeClusters");
    let task_reads = site.sim.count("ListTasks") + site.sim.count("DescribeTasks");
    println!("{task_reads} reads of tasks in {passes} passes, and {:?}", answer.took);
    assert!(task_reads <= 7 * passes);
}
