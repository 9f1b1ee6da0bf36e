//! No event, tag or physical id panics a parser, every format reads back, and any answer fits.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use cluster_capacity_providers::custom_resource::{Answer, Request, properties};
use cluster_capacity_providers::engine::Checkpoint;
use cluster_capacity_providers::model::schedule::Schedule;
use cluster_capacity_providers::model::settings;
use cluster_capacity_providers::model::strategy::{Item, Strategy as ProviderStrategy};
use cluster_capacity_providers::model::template::Template;
use cluster_capacity_providers::stored::claim::{Claims, Subject};
use cluster_capacity_providers::stored::drain_record::{DRAIN_KEY, DrainRecord, POOL_KEY, SIZES_KEY, Sizes};
use cluster_capacity_providers::stored::found_draining::{self, FoundDraining};
use cluster_capacity_providers::stored::id::PhysicalId;
use cluster_capacity_providers::stored::intent::Intent;
use cluster_capacity_providers::stored::rollback_record::RollbackRecord;
use cluster_capacity_providers::stored::tags::Tagged;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

const STACK: &str = "arn:aws:cloudformation:us-east-1:123456789012:stack/demo/1";
const CLAIM_KEY: &str = "capacity-providers:provider:f4fc62b3ffc2:6fd27b6685dd:360a80b2f336";
const INTENT_KEY: &str = "capacity-providers:intent:a90f8b304858:1";

/// Format version 1, as released. These must open whole in every later release.
const CLAIM: &str =
    "1 held 1798761634000 9be0759e5a10 first attached 0 e2163fd588f7 Drain 829902233f55/-/move web";
const INTENT: &str = "1 1798761634000 1798761679000 writing +blue -vqgptC";
const DRAIN: &str = "1 f4fc62b3ffc2 6fd27b6685dd 1798761722000 1798761748000 protected Launch+Terminate -";
const POOL: &str = "1 1 - Stopped reuse";
const HOSTS: &str = "1 draining 9Qm-Xa vqgptC";
const ROLLBACK: &str = "1 1798761634000 vqgptC=goes=unknown";
const TEMPLATE: &str = "Conditions: {Live: !Equals [!Ref Stage, live]}\nResources:\n  Group: &it\n    \
                        DeletionPolicy: !If [Live, Retain, Delete]\n  Other: *it\n";
const SIZES: &str = "1 2 3 4";
const STRATEGY: &str = "1 vqgptC=3=2";
const SETTINGS: &str = "1 Status=1 TargetCapacity=75";
const PHYSICAL_ID: &str = "v1:providers:360a80b2f336:web";

fn tagged(tags: &[(&str, &str)]) -> Tagged {
    Tagged {
        tags: tags.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect(),
        ..Tagged::default()
    }
}

#[test]
fn version_1_of_every_format_reads_and_writes_back_the_same() {
    let on = tagged(&[(CLAIM_KEY, CLAIM), (INTENT_KEY, INTENT), (DRAIN_KEY, DRAIN), (SIZES_KEY, SIZES)]);
    let [.., claim] = Claims::read(&on, Subject::Provider).all[0].tags(Subject::Provider);
    assert_eq!(claim, (CLAIM_KEY.to_owned(), Some(CLAIM.to_owned())));
    assert_eq!(Intent::all_on(&on)[0].value(), INTENT);
    assert_eq!(DrainRecord::recorded_on(&on).unwrap().tags()[DRAIN_KEY], DRAIN);
    assert_eq!(Sizes::recorded_on(&on), Some(Sizes { min: 2, desired: 3, max: 4 }));
    let strategy = ProviderStrategy::load(STRATEGY, &["p-a".to_owned()]).unwrap();
    assert_eq!(strategy.0, [Item { provider: "p-a".to_owned(), weight: 3, base: 2 }]);
    assert_eq!(strategy.save(), STRATEGY);
    assert_eq!(settings::save(&settings::load(SETTINGS).unwrap()), SETTINGS);
    assert_eq!(PhysicalId::parse(PHYSICAL_ID).unwrap().to_string(), PHYSICAL_ID);

    assert_eq!(RollbackRecord::parse(ROLLBACK).unwrap().value(), ROLLBACK);
    let hosts_key = format!("{}0", found_draining::KEY_PREFIX);
    let on = tagged(&[(DRAIN_KEY, DRAIN), (POOL_KEY, POOL), (&hosts_key, HOSTS)]);
    let record = DrainRecord::recorded_on(&on).unwrap();
    assert_eq!((&*record.tags()[POOL_KEY], &*record.was_draining.tags()[&hosts_key]), (POOL, HOSTS));

    let event = json!({ "Continuation": {
        "Version": 1, "Hops": 2, "Started": "1798761634000", "Deadline": "1798765234000", "Deployments": ["829902233f55"],
        "Providers": ["blue"],
    }});
    let mut written = json!({});
    Checkpoint::read(&event, at(0)).unwrap().unwrap().write(&mut written, at(0));
    for (field, value) in event["Continuation"].as_object().unwrap() {
        assert_eq!(written["Continuation"][field], *value, "{field}");
    }
}

#[test]
fn a_claim_of_a_later_format_is_unreadable_and_not_absent() {
    let on = tagged(&[(CLAIM_KEY, &CLAIM.replacen('1', "2", 1))]);
    assert_eq!(Claims::read(&on, Subject::Provider).unreadable, Some(CLAIM_KEY));
}

fn word() -> impl Strategy<Value = String> {
    prop_oneof![".{0,12}", "[0-9]{1,22}", "[-+=/: ]{0,3}", "[0-9a-f]{12}"]
}

/// A real value with one word changed gets further into a parser than noise does.
fn damaged(sample: &'static str) -> impl Strategy<Value = String> {
    (any::<Index>(), word()).prop_map(move |(index, word)| {
        let mut words: Vec<_> = sample.split_inclusive([' ', ':', '=', '/']).map(str::to_owned).collect();
        let replaced = index.get_mut(&mut words);
        *replaced = word + replaced.trim_start_matches(|c| !" :=/".contains(c));
        words.concat()
    })
}

fn any_json() -> impl Strategy<Value = Value> {
    let keys = "Cluster CapacityProviders DefaultCapacityProviderStrategy CapacityProvider Weight Base Adopt OnDelete \
                DrainTimeout ManagedScaling TargetCapacity Status Service CapacityProviderStrategy ServiceTimeout Version Hops";
    let key = prop_oneof![4 => select(keys.split(' ').map(str::to_owned).collect::<Vec<_>>()), 1 => word()];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        word().prop_map(Value::from),
        damaged("arn:aws:ecs:us-east-1:123456789012:service/web/api").prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 32, 6, move |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            btree_map(key.clone(), inner, 0..6).prop_map(|map| json!(map))
        ]
    })
}

fn envelope() -> Value {
    json!({ "ResponseURL": "https://127.0.0.1/x", "RequestId": "r", "StackId": STACK, "LogicalResourceId": "L".repeat(255) })
}

fn at(seconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_secs(1_800_000_000 + seconds)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_properties_give_a_target_or_say_why_not(values in any_json()) {
        let providers = properties::providers(&values, STACK);
        prop_assert!(providers.target.is_some() || !providers.is_valid());
        let settings = properties::settings(&values, STACK);
        prop_assert!(settings.target.is_some() || !settings.is_valid());
        let service = properties::service(&values, STACK);
        prop_assert!(service.target.is_some() || !service.is_valid());
    }

    #[test]
    fn any_event_with_an_envelope_has_a_deadline(
        values in any_json(),
        query in damaged("X-Amz-Expires=7200&X-Amz-Date=20270101T120000Z"),
    ) {
        prop_assert!(Request::read(&values).is_err());
        let mut event = envelope();
        event["ResponseURL"] = format!("https://127.0.0.1/x?{query}").into();
        for field in ["ResourceProperties", "ServiceTimeout", "RequestType", "PhysicalResourceId", "Continuation"] {
            event[field] = values.clone();
        }
        prop_assert!(Request::read(&event).unwrap().deadline(at(0)) <= at(14_400));
        prop_assert!(Checkpoint::read(&event, at(0)).is_err());
    }

    #[test]
    fn a_damaged_tag_is_read_or_refused(
        claim in damaged(CLAIM), key in damaged(CLAIM_KEY), intent in damaged(INTENT), drain in damaged(DRAIN),
        sizes in damaged(SIZES), strategy in damaged(STRATEGY), saved in damaged(SETTINGS),
    ) {
        let on = tagged(&[(CLAIM_KEY, &claim), (INTENT_KEY, &intent), (DRAIN_KEY, &drain), (SIZES_KEY, &sizes)]);
        let claims = Claims::read(&on, Subject::Provider);
        prop_assert!(claims.all.len() + usize::from(claims.unreadable.is_some()) == 1);
        prop_assert!(Claims::read(&tagged(&[(&key, CLAIM)]), Subject::Provider).all.len() <= 1);
        prop_assert!(Intent::all_on(&on).iter().all(|intent| intent.value().len() <= 256));
        let _ = (DrainRecord::recorded_on(&on), Sizes::recorded_on(&on), settings::load(&saved));
        prop_assert!(ProviderStrategy::load(&strategy, &[]).is_none_or(|loaded| loaded.is_empty()));
    }

    #[test]
    fn a_damaged_rollback_record_lets_no_other_group_go(record in damaged(ROLLBACK)) {
        prop_assert!(RollbackRecord::parse(&record).is_none_or(|record| record.get("other").is_none()));
    }

    #[test]
    fn a_template_that_parses_is_json_or_yaml_with_resources(body in prop_oneof![damaged(TEMPLATE), "(?s).*"]) {
        prop_assert!(Template::parse(&body).is_none() || body.contains("Resources"));
    }

    #[test]
    fn any_hosts_found_draining_read_back(total in 0..1200usize, share in 0.0..=1.0f64) {
        let ids: Vec<_> = (0..total).map(|number| format!("i-{number:017x}")).collect();
        let (draining, active) = ids.split_at((total as f64 * share) as usize);
        let set = |ids| <&[String]>::into_iter(ids).map(String::as_str).collect();
        let tags = FoundDraining::new(&set(draining), &set(&ids)).tags();
        prop_assert!(tags.values().all(|value| value.len() <= 256));
        let found = FoundDraining::recorded_on(&Tagged { tags, ..Tagged::default() }).unwrap();
        prop_assert!(draining.iter().all(|id| found.contains(id)) && !active.iter().any(|id| found.contains(id)));
    }

    #[test]
    fn a_physical_id_that_parses_writes_back_the_same(id in prop_oneof![damaged(PHYSICAL_ID), ".*"]) {
        prop_assert!(PhysicalId::parse(&id).is_none_or(|parsed| parsed.to_string() == id));
    }

    #[test]
    fn any_legal_strategy_fits_a_tag_and_reads_back(
        names in btree_set("[a-zA-Z0-9_-]{1,255}", 1..=20), weight in prop_oneof![Just(1000u32), 1..1000u32], base in 0..=100_000u32,
    ) {
        let names = Vec::from_iter(names);
        let mut items: Vec<_> = names.iter().map(|name| Item { provider: name.clone(), weight, base: 0 }).collect();
        items[0].base = base;
        let strategy = ProviderStrategy(items);
        prop_assert!(strategy.save().len() <= 256);
        prop_assert_eq!(ProviderStrategy::load(&strategy.save(), &names), Some(strategy));
    }

    #[test]
    fn any_answer_fits_and_begins_with_its_cause(
        cause in "[a-z]{20}", id in "[a-z]{1,1024}", remarks in vec(("(?s).{0,20}|[\"\\\\\u{0}é😀]{5}", 0..300usize), 0..40),
    ) {
        let mut remarks: Vec<_> = remarks.into_iter().map(|(text, times)| text.repeat(times)).collect();
        let first = format!("{cause}{}", remarks.pop().unwrap_or_default());
        remarks.insert(0, first);
        let answer = Answer { is_success: false, physical_id: id, remarks, attributes: Default::default() };
        let body = answer.body(&Request::read(&envelope()).unwrap());
        prop_assert!(body.len() <= 4096);
        let reason = serde_json::from_slice::<Value>(&body).unwrap()["Reason"].as_str().unwrap().to_owned();
        prop_assert!(reason.starts_with(&cause) && !reason.contains(char::is_control));
    }

    #[test]
    fn any_timeouts_leave_time_to_work_undo_and_answer(service in 1..=14_400u64, function in 1..=1800u64, hops in 0..20u32) {
        let schedule = Schedule::new(at(0), at(service), at(0), at(function), hops);
        prop_assert!(at(0) < schedule.stop_at && schedule.stop_at < schedule.answer_at);
        prop_assert!(schedule.answer_at < at(service.min(function)));
        prop_assert!(hops < 14 || !schedule.can_hand_off());
    }
}
