//! For an app that calls models and sends no telemetry: the two commands that would instrument it.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::Path;

use spanwatch_ingest::transport::files::read_document;

/// A dependency whose name starts like this shows that the app sends telemetry already.
const INSTRUMENTED: [&str; 12] = [
    "opentelemetry-distro",
    "opentelemetry-exporter",
    "opentelemetry-instrumentation",
    "openinference",
    "traceloop",
    "logfire",
    "langfuse",
    "arize-phoenix",
    "@opentelemetry/",
    "@arizeai/",
    "@traceloop/",
    "@vercel/otel",
];

/// Python's frameworks, each with its package among `openinference-instrumentation-*`.
const FRAMEWORKS: [(&str, &str); 6] = [
    ("openai-agents", "openai-agents"),
    ("langgraph", "langchain"),
    ("langchain", "langchain"),
    ("langchain-core", "langchain"),
    ("langchain-openai", "langchain"),
    ("litellm", "litellm"),
];
/// Python's model clients. Their packages have the same names.
const CLIENTS: [&str; 3] = ["openai", "anthropic", "google-genai"];

/// Those of Node's `openai` that can be instrumented with no change to the app's code.
const NODE_OPENAI_VERSIONS: RangeInclusive<u32> = 4..=6;

/// None unless the command runs Python or Node, and the dependencies that are listed in `folder`
/// have a known library and no telemetry.
pub fn advice(words: &[OsString], folder: &Path) -> Option<String> {
    let words: Vec<&str> = words.iter().map(|word| word.to_str()).collect::<Option<_>>()?;
    let [install, run] = match Path::new(words[0]).file_name()?.to_str()? {
        "node" => for_node(&words, folder)?,
        "uv" | "poetry" if words.get(1) == Some(&"run") => {
            let packages = python_packages(folder)?;
            let run = [&words[..2], &["opentelemetry-instrument"], &words[2..]].concat();
            [format!("{} add {packages}", words[0]), shlex::try_join(run).ok()?]
        }
        program if program.starts_with("python") => {
            let packages = python_packages(folder)?;
            let python = shlex::try_quote(words[0]).ok()?;
            // A virtual environment that is not active has the wrapper beside its Python.
            let wrapper = Path::new(words[0]).with_file_name("opentelemetry-instrument");
            let run = [&[wrapper.to_str()?], &words[..]].concat();
            [format!("{python} -m pip install {packages}"), shlex::try_join(run).ok()?]
        }
        _ => return None,
    };
    Some(format!(
        "This app's dependencies have no OpenTelemetry, so it may send nothing. To instrument it:\
         \n    {install}\n    spanwatch run -- {run}"
    ))
}

fn for_node(words: &[&str], folder: &Path) -> Option<[String; 2]> {
    let manifest = read_document(&folder.join("package.json")).ok()?;
    let manifest: serde_json::Value = serde_json::from_str(&manifest).ok()?;
    let mut names = Vec::new();
    for section in ["dependencies", "devDependencies"] {
        if let Some(dependencies) = manifest[section].as_object() {
            names.extend(dependencies.keys().cloned());
        }
    }
    let openai = manifest["dependencies"]["openai"].as_str()?;
    let major = openai.trim_start_matches(['^', '~', '=']).split('.').next()?.parse().ok()?;
    if is_instrumented(&names) || !NODE_OPENAI_VERSIONS.contains(&major) {
        return None;
    }
    // The loader is for an app that uses `import`.
    let options = [
        "--experimental-loader=@opentelemetry/instrumentation/hook.mjs",
        "--require",
        "@opentelemetry/auto-instrumentations-node/register",
    ];
    let run = shlex::try_join([&words[..1], &options, &words[1..]].concat()).ok()?;
    Some([
        "npm install @opentelemetry/api @opentelemetry/auto-instrumentations-node".into(),
        // By default it would also ask each cloud's metadata server where it runs.
        format!("env OTEL_NODE_RESOURCE_DETECTORS=env {run}"),
    ])
}

fn python_packages(folder: &Path) -> Option<String> {
    let names = python_dependencies(folder);
    if is_instrumented(&names) {
        return None;
    }
    let is_used = |library: &str| names.iter().any(|name| name == library);
    // A framework's spans have the requests of its client, and the tools too.
    let used: Vec<&str> = match FRAMEWORKS.iter().find(|(library, _)| is_used(library)) {
        Some((_, package)) => vec![package],
        None => CLIENTS.into_iter().filter(|client| is_used(client)).collect(),
    };
    if used.is_empty() {
        return None;
    }
    let mut packages = String::from("opentelemetry-distro opentelemetry-exporter-otlp");
    for package in used {
        packages += &format!(" openinference-instrumentation-{package}");
    }
    Some(packages)
}

/// In lower case, with `-` for `_`, as PyPI compares them.
fn python_dependencies(folder: &Path) -> Vec<String> {
    let text = |name| read_document(&folder.join(name)).unwrap_or_default();
    let mut requirements: Vec<String> = text("requirements.txt").lines().map(Into::into).collect();
    let project: serde_json::Value = toml::from_str(&text("pyproject.toml")).unwrap_or_default();
    if let Some(listed) = project["project"]["dependencies"].as_array() {
        requirements.extend(listed.iter().filter_map(|item| Some(item.as_str()?.to_owned())));
    }
    if let Some(listed) = project["tool"]["poetry"]["dependencies"].as_object() {
        requirements.extend(listed.keys().cloned());
    }
    let mut names = Vec::new();
    for requirement in requirements {
        let mut parts =
            requirement.trim().split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        names.push(parts.next().unwrap_or_default().to_lowercase().replace('_', "-"));
    }
    names
}

fn is_instrumented(names: &[String]) -> bool {
    names.iter().any(|name| INSTRUMENTED.iter().any(|start| name.starts_with(start)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The two commands.
    fn commands(command: &str, file: &str, text: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join(file), text).unwrap();
        let words: Vec<OsString> = command.split(' ').map(Into::into).collect();
        let advice = advice(&words, folder.path()).unwrap_or_default();
        advice.lines().skip(1).map(|line| line.trim().to_owned()).collect()
    }

    #[test]
    fn a_python_app_is_told_the_package_for_its_framework_or_else_its_clients() {
        let base = "opentelemetry-distro opentelemetry-exporter-otlp openinference-instrumentation";
        assert_eq!(
            commands(".venv/bin/python app.py", "requirements.txt", "# openai\nAnthropic>=1\r\n"),
            [
                format!(".venv/bin/python -m pip install {base}-anthropic"),
                "spanwatch run -- .venv/bin/opentelemetry-instrument .venv/bin/python app.py"
                    .into()
            ]
        );
        let project = "[project]\ndependencies = ['openai', 'openai_agents[voice]==0.3']";
        assert_eq!(
            commands("uv run python app.py", "pyproject.toml", project),
            [
                format!("uv add {base}-openai-agents"),
                "spanwatch run -- uv run opentelemetry-instrument python app.py".into()
            ]
        );
    }

    #[test]
    fn a_node_app_is_told_how_to_register() {
        let told = commands("node app.js", "package.json", r#"{"dependencies": {"openai": "6"}}"#);
        assert!(told[0].starts_with("npm install") && told[1].ends_with("/register app.js"));
        let newer = r#"{"dependencies": {"openai": "^7.1.0"}}"#;
        assert_eq!(commands("node app.js", "package.json", newer), [""; 0]);
    }

    #[test]
    fn an_app_with_telemetry_or_no_model_is_told_nothing() {
        for (command, listed) in [
            ("python app.py", "openai\nopeninference-instrumentation-openai"),
            ("python app.py", "flask"),
            ("make test", "openai"),
        ] {
            assert_eq!(commands(command, "requirements.txt", listed), [""; 0], "{listed}");
        }
    }
}
