//! oc-report. `real` checks its totals.

use crate::support::*;

fn two_days() -> World {
    let world = World::new();
    let free = with(
        sized("free", 4990),
        json!({ "message": { "model": "local", "usage": { "cost": { "total": 0 } } } }),
    );
    let beat = |answer| [user("[OpenClaw heartbeat poll]"), sized(answer, 990)];
    let failed =
        || message(json!({ "role": "assistant", "stopReason": "error", "errorMessage": "500" }));
    let today = [
        &[user("a"), failed(), free, user("b"), failed(), failed()][..],
        &beat("HEARTBEAT_OK"),
        &beat("The disk is full."),
    ]
    .concat();
    Store::new(&world, Era::Sqlite).open(
        MAIN,
        "s",
        &[
            vec![aged(2800, user("y")), aged(2800, sized("yesterday", 3490))],
            today,
        ]
        .concat(),
    );
    world
}

#[test]
fn the_digest_compares_periods_and_says_what_has_no_price() {
    let world = two_days();
    let until = oc::sys::time::Time(tick() + 1000);
    let digest = |from: &str| {
        pluck(
            &world.records(&format!(
                "oc-tail --all --from {from} | oc-report --period 24h --until {until}"
            )),
            "notice",
            "/text",
        )
        .remove(0)
    };
    let text = digest("48h");
    for line in [
        "3 turns · 7k tokens · $0.020",
        "Against the period before: turns +200%, tokens +100%, cost +100%",
        "No known price: 5k tokens in 1 call",
        "🧠 local: 1 turn · 5k · no price",
        "1 failure · 0 compactions · 0 subagents",
        "💓 Idle heartbeats: 1 turn · 1k · $0.010",
    ] {
        assert!(
            text.lines().any(|said| said == line),
            "{line} is not in\n{text}"
        );
    }
    assert!(!digest("24h").contains("Against") && world.ok("oc-report").contains("No activity."));
}

#[test]
fn the_page_is_self_contained_and_text_stays_text() {
    let (world, hostile) = (World::new(), "\"><script>x</script> PASSWORD=hunter2");
    let event = |kind: &str| json!({ "type": "event", "kind": kind, "ts": tick(), "agent": hostile, "model": hostile, "error": true, "tool": { "name": hostile }, "usage": { "input": 5 }, "session": { "id": "s", "kind": "subagent", "label": hostile } });
    let page = world.pipe(
        "oc-report --html",
        lines(&[event("tool_call"), event("tool_result"), event("usage")]),
    );
    assert!(
        page.contains("&lt;script&gt;")
            && !page.contains("<script")
            && !page.contains("hunter2")
            && !page.contains("src=")
            && !page.contains("href=")
    );
    assert!(world.ok("oc-report --html").contains("No activity."));
}

#[test]
#[ignore = "make browser"]
fn the_page_fits_a_phone_and_a_desktop_in_light_and_dark() {
    let world = World::new();
    fixture(&world, "2026.9.6");
    let page = world
        .ok("oc-tail --all | oc-report --html")
        .replace("<details>", "<details open>");
    world.write("page.html", page);
    // The page allows no script, so a frame around it does the measuring.
    let frame = r#"<iframe src="page.html" style="width:WIDTHpx;height:3000px;border:0;color-scheme:SCHEME" onload="
        const page = contentDocument, box = (element) => element.getBoundingClientRect(), style = getComputedStyle(page.body);
        const all = [...page.querySelectorAll('body *')], light = (colour) => +colour.match(/\d+/)[0] > 128;
        document.title = JSON.stringify({
            outside: all.filter((element) => box(element).right > WIDTH + 1).length,
            smallest: Math.min(...all.map((element) => parseFloat(getComputedStyle(element).fontSize))),
            charts: [...page.querySelectorAll('svg')].filter((chart) => box(chart).width > 250).length,
            light: [light(style.backgroundColor), light(style.color)] })"></iframe>"#;
    for (width, scheme) in [
        (360, "light"),
        (360, "dark"),
        (1280, "light"),
        (1280, "dark"),
    ] {
        world.write(
            "frame.html",
            frame
                .replace("WIDTH", &width.to_string())
                .replace("SCHEME", scheme),
        );
        let shot = format!(
            "{}/report-{width}-{scheme}.png",
            env!("CARGO_TARGET_TMPDIR")
        );
        let browser = format!(
            "chromium --headless --no-sandbox --allow-file-access-from-files --window-size={},2400",
            width + 20
        );
        let dom = world
            .run(&format!(
                "{browser} --screenshot={shot} frame.html; {browser} --dump-dom frame.html"
            ))
            .out;
        let measured = parse(
            dom.split_once("<title>")
                .unwrap()
                .1
                .split_once("</title>")
                .unwrap()
                .0,
        )
        .remove(0);
        assert_eq!(
            measured,
            json!({ "outside": 0, "smallest": 12, "charts": 16, "light": [scheme == "light", scheme == "dark"] }),
            "{shot}"
        );
    }
}
