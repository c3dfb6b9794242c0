//! oc-report: the digest and the page. Its totals are checked against real stores in `real`.

mod happenings;
mod stores;

use oc::sys::time::Time;

use crate::support::*;

/// One turn yesterday. Today: a retry that works, a turn that fails, and two heartbeats.
fn two_days() -> World {
    let world = World::new();
    let no_price = json!({ "message": { "model": "local", "usage": { "cost": { "total": 0 } } } });
    let error = || model_error("500");
    let heartbeat = |answer| vec![user("[OpenClaw heartbeat poll]"), sized(answer, 990)];
    let turns = [
        vec![aged(2800, user("y")), aged(2800, sized("yesterday", 3490))],
        vec![user("a"), error(), with(sized("free", 4990), no_price)],
        vec![user("b"), error(), error()],
        heartbeat("HEARTBEAT_OK"),
        heartbeat("The disk is full."),
    ];
    Store::new(&world, Era::Sqlite).open(MAIN, "s", &turns.concat());
    world
}

#[test]
fn the_digest_compares_periods_and_says_what_has_no_price() {
    let world = two_days();
    let until = Time(tick() + 1000);
    let digest = |from: &str| {
        let command =
            format!("oc-tail --all --from {from} | oc-report --period 24h --until {until}");
        pluck(&world.records(&command), "notice", "/text").remove(0)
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
    assert!(!digest("24h").contains("Against"));
    assert!(world.ok("oc-report").contains("No activity."));
}

#[test]
fn the_page_is_self_contained_and_text_stays_text() {
    let world = World::new();
    let hostile = "\"><script>x</script> PASSWORD=hunter2";
    let event = |kind: &str| {
        json!({
            "type": "event",
            "kind": kind,
            "ts": tick(),
            "agent": hostile,
            "model": hostile,
            "error": true,
            "tool": { "name": hostile },
            "usage": { "input": 5 },
            "session": { "id": "s", "kind": "subagent", "label": hostile },
        })
    };
    let events = ["tool_call", "tool_result", "usage"].map(event);
    let page = world.pipe("oc-report --html", lines(&events));
    assert!(page.contains("&lt;script&gt;"));
    for forbidden in ["<script", "hunter2", "src=", "href="] {
        assert!(!page.contains(forbidden), "{forbidden} is in the page");
    }
    assert!(world.ok("oc-report --html").contains("No activity."));
}

/// The page allows no script, so a frame around it does the measuring, and puts the result in its title.
const MEASURING_FRAME: &str = r#"<iframe src="page.html" style="width:WIDTHpx;height:3000px;border:0;color-scheme:SCHEME" onload="
        const page = contentDocument, box = (element) => element.getBoundingClientRect(), style = getComputedStyle(page.body);
        const all = [...page.querySelectorAll('body *')], light = (colour) => +colour.match(/\d+/)[0] > 128;
        document.title = JSON.stringify({
            outside: all.filter((element) => box(element).right > WIDTH + 1).length,
            smallest: Math.min(...all.map((element) => parseFloat(getComputedStyle(element).fontSize))),
            charts: [...page.querySelectorAll('svg')].filter((chart) => box(chart).width > 250).length,
            light: [light(style.backgroundColor), light(style.color)] })"></iframe>"#;

/// Opens `page.html` in a browser, saves a screenshot, and returns what the frame has measured.
fn measure_page(world: &World, width: u32, scheme: &str, screenshot: &str) -> Value {
    let frame = MEASURING_FRAME
        .replace("WIDTH", &width.to_string())
        .replace("SCHEME", scheme);
    world.write("frame.html", frame);
    let window_width = width + 20;
    let browser = format!(
        "chromium --headless --no-sandbox --allow-file-access-from-files --window-size={window_width},2400"
    );
    world.run(&format!("{browser} --screenshot={screenshot} frame.html"));
    let dom = world.run(&format!("{browser} --dump-dom frame.html")).out;
    let (_, from_title) = dom.split_once("<title>").unwrap();
    let (title, _) = from_title.split_once("</title>").unwrap();
    parse(title).remove(0)
}

#[test]
#[ignore = "make browser"]
fn the_page_fits_a_phone_and_a_desktop_in_light_and_dark() {
    let world = World::new();
    fixture(&world, "2026.9.6");
    let page = world.ok("oc-tail --all | oc-report --html");
    world.write("page.html", page.replace("<details>", "<details open>"));
    let directory = env!("CARGO_TARGET_TMPDIR");
    for width in [360, 1280] {
        for scheme in ["light", "dark"] {
            let screenshot = format!("{directory}/report-{width}-{scheme}.png");
            let background_is_light = scheme == "light";
            let expected = json!({
                "outside": 0,
                "smallest": 12,
                "charts": 16,
                "light": [background_is_light, !background_is_light],
            });
            let measured = measure_page(&world, width, scheme, &screenshot);
            assert_eq!(measured, expected, "{screenshot}");
        }
    }
}
