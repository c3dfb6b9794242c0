//! From the provider and the model that a transcript names to the places to look in the table.
//!
//! A provider's id is OpenClaw's, or one that the user made up for a proxy or a server of their own.
//! Every name here is in lower case.

/// Words in the id of a provider that runs models on the user's own machine.
const LOCAL_SERVERS: &[&str] = &[
    "ollama",
    "lmstudio",
    "lm-studio",
    "vllm",
    "sglang",
    "llamacpp",
    "llama-cpp",
    "llama.cpp",
    "localai",
    "mlx",
    "llmman",
    "ds4",
    "kobold",
];

/// How an id of OpenClaw's begins, and the table's name for that provider.
const SELLERS: &[(&str, &str)] = &[
    ("amazon-bedrock", "aws"),
    ("anthropic", "anthropic"),
    ("arcee", "arcee"),
    ("azure", "azure"),
    ("baseten", "baseten"),
    ("cerebras", "cerebras"),
    ("claude-cli", "anthropic"),
    ("codex", "openai"),
    ("cohere", "cohere"),
    ("deepseek", "deepseek"),
    ("fireworks", "fireworks"),
    ("google", "google"),
    ("groq", "groq"),
    ("kimi", "moonshotai"),
    ("meta", "meta"),
    ("minimax", "minimax"),
    ("mistral", "mistral"),
    ("moonshot", "moonshotai"),
    ("novita", "novita"),
    ("openai", "openai"),
    ("openrouter", "openrouter"),
    ("together", "together"),
    ("xai", "x-ai"),
    ("zai", "zai"),
];

/// How the ids begin of hosted services whose own prices the table lacks.
const OTHER_SERVICES: &[&str] = &[
    "alibaba",
    "chutes",
    "clawrouter",
    "cloudflare",
    "deepinfra",
    "github-copilot",
    "huggingface",
    "kilocode",
    "nvidia",
    "opencode",
    "qianfan",
    "qwen",
    "synthetic",
    "venice",
    "vercel",
    "volcengine",
];

#[derive(Clone, Copy, PartialEq)]
enum Weights {
    /// Anybody may run the model, at no charge.
    Open,
    Closed,
}

/// How a model's name begins, and who makes it. The first that fits counts.
const MAKERS: &[(&str, &str, Weights)] = &[
    ("claude", "anthropic", Weights::Closed),
    ("gpt-oss", "openai", Weights::Open),
    ("gpt-", "openai", Weights::Closed),
    ("chatgpt", "openai", Weights::Closed),
    ("codex", "openai", Weights::Closed),
    ("o1", "openai", Weights::Closed),
    ("o3", "openai", Weights::Closed),
    ("o4", "openai", Weights::Closed),
    ("gemini", "google", Weights::Closed),
    ("grok", "x-ai", Weights::Closed),
    ("deepseek", "deepseek", Weights::Open),
    ("kimi", "moonshotai", Weights::Open),
    ("glm", "zai", Weights::Open),
    ("minimax", "minimax", Weights::Open),
    ("mistral", "mistral", Weights::Open),
    ("codestral", "mistral", Weights::Open),
    ("devstral", "mistral", Weights::Open),
];

/// Claude's command line takes these without `claude-` before them.
const CLAUDE_FAMILIES: &[&str] = &["opus-", "sonnet-", "haiku-"];
/// Endings that choose a mode of the same model.
const MODES: &[&str] = &["-latest", "-thinking", "-high", "-low", "-1m", "-v1", "-v2"];
const DIGITS_IN_A_DATE: usize = 8;

/// Whether a provider is a command-line runtime, for which OpenClaw stores a whole turn as one call.
pub(super) fn sums_up_turns(provider: &str) -> bool {
    provider.ends_with("-cli") || provider == "codex"
}

/// The providers in the table whose price may stand for this call, best first.
pub(super) fn sellers(provider: &str, model: &str) -> Vec<&'static str> {
    let is_local = LOCAL_SERVERS.iter().any(|word| provider.contains(word));
    let is_free_tier = model.ends_with(":free") || model.ends_with("-free");
    if is_local || is_free_tier {
        return Vec::new();
    }
    let mut sellers = Vec::new();
    if let Some((_, seller)) = SELLERS.iter().find(|(id, _)| provider.starts_with(id)) {
        sellers.push(*seller);
    }
    let is_hosted = !sellers.is_empty() || OTHER_SERVICES.iter().any(|id| provider.starts_with(id));
    let name = plain_name(model);
    // Behind an id that the user made up, an open model may well be their own.
    if let Some((_, maker, weights)) = MAKERS.iter().find(|(start, ..)| name.starts_with(start))
        && (is_hosted || *weights == Weights::Closed)
    {
        sellers.push(maker);
    }
    sellers
}

/// The ways to spell a model, from the one that was given to the barest.
pub(super) fn spellings(model: &str) -> Vec<String> {
    let plain = plain_name(model);
    let undated = without_date(&plain);
    let bare = MODES.iter().find_map(|mode| undated.strip_suffix(mode));
    let bare = without_date(bare.unwrap_or(undated));
    let after_first_prefix = model.split_once('/').map_or(model, |(_, rest)| rest);
    let mut spellings = vec![model.to_owned(), after_first_prefix.to_owned()];
    for name in [&plain, undated, bare] {
        // Resellers write Anthropic's `4-5` as `4.5`.
        spellings.push(name.replace('.', "-"));
        spellings.push(name.to_owned());
    }
    spellings.dedup();
    spellings
}

/// `claude-opus-4` of `openrouter/anthropic/claude-opus-4`.
pub(super) fn without_prefix(model: &str) -> &str {
    model.rsplit('/').next().unwrap_or(model)
}

/// The name without a prefix such as `us.anthropic.`, or a tag such as `:beta`, `@20250929` or `[1m]`.
fn plain_name(model: &str) -> String {
    let name = without_prefix(model);
    let name = name.split_once("anthropic.").map_or(name, |(_, rest)| rest);
    let name = name.split([':', '@', '[']).next().unwrap_or(name);
    if CLAUDE_FAMILIES
        .iter()
        .any(|family| name.starts_with(family))
    {
        return format!("claude-{name}");
    }
    name.to_owned()
}

/// The name without a last `-20250929` or `-2025-09-29`.
fn without_date(name: &str) -> &str {
    let is_date = |text: &str| {
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        digits == DIGITS_IN_A_DATE && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'-'))
    };
    let mut starts = name.match_indices("-20").map(|(start, _)| start);
    match starts.find(|&start| is_date(&name[start..])) {
        Some(start) => &name[..start],
        None => name,
    }
}
