//! Secrets are put together as the tests run, so that no scanner takes this file for a leak.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use crate::export::mask;

/// Each `§` stands for a secret, and is all that may change.
const FORMS: &[&str] = &[
    "AZURE_OPENAI_KEY=§",
    "export JWT_SECRET_PROD=\"§\"\nPORT=80",
    "    12→SECRET_KEY_BASE=§ # rotated",
    "PGPASSWORD=§ psql -h db",
    "GITHUB_PAT=§",
    "//registry.example/:_authToken=§",
    "[default]\naws_secret_access_key = §\nregion = eu",
    "spring.datasource.password=§",
    "db:\n  password: §\n  port: 5432",
    "password: |\n  §\nport: 5432",
    "api_keys:\n  - §\n  - '§'\nport: 1",
    "- name: DB_PASSWORD\n  value: §",
    "client-key-data: §",
    "POSTGRES_PASSWORD: ${DB_PASSWORD:-§}",
    "{\n  \"name\": \"shop\",\n  \"apiKey\": \"§\",\n  \"price\": 1.10\n}",
    r#"{"secret":{"id":"7c9e6679-7425-40de-944b-e07fc1f90ae7","value":"§"}}"#,
    r#"{"name":"DB_PASSWORD","value":"§"}"#,
    r#"{"auths":{"r.example":{"auth":"§"}}}"#,
    r#"{"set-cookie":["sid=§; Path=/; HttpOnly"],"status":401}"#,
    r#"spawn: "/bin/bash" {"LANG": "C.UTF-8", "MOCK_API_KEY": "§"}"#,
    r#"["login", "--password", "§"]"#,
    "api_key: str = \"§\"",
    "api_key: Optional[str] = '§'",
    "const apiKey: string = `§`;",
    "const TOKEN: &'static str = \"§\";",
    "var clientSecret string = \"§\"",
    "token := \"§\"",
    "password = SecretStr(\"§\")",
    "client = Client(api_key='§', timeout=3)",
    "os.getenv(\"API_KEY\", \"§\")",
    "process.env.API_KEY || '§'",
    "define('DB_PASSWORD', '§');",
    "headers[\"X-Api-Key\"] = \"§\"",
    "<password>§</password>",
    "<add key=\"ApiKey\" value=\"§\"/>",
    "<key>API_KEY</key>\n<string>§</string>",
    "<meta name=\"csrf-token\" content=\"§\">",
    "ENV API_TOKEN §",
    "user.setPassword(\"§\");",
    "get(url, auth=(\"me\", \"§\"))",
    "env::var(\"API_KEY\").unwrap_or(\"§\".into())",
    "variable \"db_password\" {\n  default = \"§\"\n}",
    "secrets:\n  db: §\nport: 1",
    r#"{"value":"§","name":"DB_PASSWORD"}"#,
    "OTEL_EXPORTER_OTLP_HEADERS=\"x-team=§\"",
    "https://maps.example/a?key=§&z=1",
    "curl -b 'session=§' localhost",
    "postgres://app:§@db/shop",
    "redis://:§@cache:6379",
    "https://§@git.example/shop.git",
    "https://api.example/v1?user=me&access_token=§&page=2",
    "https://files.example/a?sv=1&sig=§",
    "Server=db;User Id=sa;Password=§;Encrypt=true",
    "Authorization: ApiKey §",
    "curl -H 'Authorization: Bearer §' localhost",
    "curl -H \"x-api-key: §\" localhost",
    "Cookie: theme=dark; sessionid=§",
    "curl -s -u me:§ localhost",
    "deploy --token § --verbose",
    "deploy --api-key=§",
    "mysql -u root -p§ shop",
    "docker login -u me -p § r.example",
    "echo § | docker login --password-stdin",
    "aws configure set aws_secret_access_key §",
    "machine example.com login dev password §",
    "CREATE USER app WITH PASSWORD '§';",
    "My API key is §, and **Password:** `§`.",
    "\x1b[1mAPI_KEY\x1b[0m=\x1b[32m§\x1b[0m",
    "密码 password: § \r\n完",
];

const ORDINARY: &[&str] = &[
    "for _, token := range tokens {",
    "auth := Basic{Username: user, Password: pass}",
    "const privateKey = await load()",
    "  --source-token string   the token to use",
    "Use the --password option, or set --token to nothing.",
    "run --token \"$SHOP_TOKEN\" --password ${PASS}",
    "def login(password: str, token: Token = None) -> None:",
    "    password: The password of the user.",
    "  password: string",
    "pub struct Login { pub password: String, secret: &[u8; 32] }",
    "if token == other_token: return",
    "password = hash_password(form.password)",
    "connect(password=password, token=self.oauth2_token)",
    "password = input(\"Password: \")",
    "url = \"?token=\" + token + \"&page=2\"",
    "return fmt.Errorf(\"token: %w\", err)",
    "api_key = os.environ[\"API_KEY\"]",
    "let data_key = _mm256_xor_si256(data_vec, key_vec);",
    "pub const SCTP_AUTH_KEY: c_int = 0x00000013;",
    "fetch(url, { credentials: 'same-origin', headers: { Authorization: `Bearer ${token}` } })",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "OPENAI_API_KEY=your-api-key-here",
    "API_KEY=\nPORT=8080",
    "PRIVATE_KEY_PATH=/etc/ssl/key.pem PWD=/home/dev PRIMARY_KEY=order_id",
    "postgres://app:${DB_PASSWORD}@db/shop http://localhost:3000/@vite/client",
    "--- PASS: TestLogin2 (0.01s)",
    r#"{"id": 123456789012345678901234567890, "price": 1.10, "a": 1, "a": 2, "max_tokens": 4096}"#,
    r#"{"key": "7c9e6679-7425-40de-944b-e07fc1f90ae7", "password": {"type": "string"}, "token": null}"#,
    r#"{"next_page_token": "8fK2mQx7Lp4ZtR9vBn3WcY6d", "required": ["password", "username"]}"#,
    "if pem.starts_with(\"-----BEGIN RSA PRIVATE KEY-----\") { parse(pem) }",
    "class=\"sk-spinner-double-bounce-large\" npm_config_user_agent_string",
    "mkdir -pv build && ssh -p2222 dev@example.com",
    "The password is wrong, so the token was refused. 密码",
    "\x1b[31mtab\there\x1b[0m\r\n10%\r100% C:\\new\\table",
];

fn config() -> ProptestConfig {
    ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 64,
        failure_persistence: None,
        ..Default::default()
    }
}

fn generated(length: usize) -> String {
    let alphabet: Vec<char> = ('0'..='9').chain('a'..='z').chain('A'..='Z').collect();
    let pick = |index: usize| {
        alphabet[spanwatch_model::hash(&index.to_le_bytes()) as usize % alphabet.len()]
    };
    (0..length).map(pick).collect()
}

fn in_json(text: &str) -> String {
    json!({"output": text, "n": 1}).to_string()
}

/// As it is, in a JSON string, and in a JSON string within another.
#[track_caller]
fn check(form: &str, secret: &str) {
    let mut text = form.replace('§', secret);
    let mut expected = form.replace('§', MASK);
    for _ in 0..3 {
        assert_eq!(mask(&text), expected, "{text}");
        text = in_json(&text);
        expected = in_json(&expected);
    }
}

#[test]
fn a_generated_secret_goes_and_nothing_else() {
    for form in FORMS {
        check(form, &generated(24));
        check(
            form,
            &format!("{:016x}{:016x}", spanwatch_model::hash(b"a"), spanwatch_model::hash(b"b")),
        );
    }
}

#[test]
fn a_chosen_password_goes_whole() {
    let forms = [
        "DB_PASSWORD=§",
        "password: §",
        "password = \"§\"",
        "{\"password\": \"§\"}",
        "run --password '§' -v",
    ];
    for form in forms {
        for password in [
            "hunter2",
            "swordfish",
            "Xy7!&q;Lm#2",
            "$7up4Ever",
            "p@ss(w0rd",
            "Tr0ub4dor&3",
            "13572468",
        ] {
            check(form, password);
        }
    }
    check("password: §\nport: 1", "correct horse battery staple");
    check("mysql://root:§@db", "p@ss&w0rd#1");
}

#[test]
fn a_vendors_key_needs_no_name() {
    for prefix in [
        "ghp_",
        "sk-ant-api03-",
        "sk-proj-",
        "glpat-",
        "hf_",
        "xoxb-",
        "sk_live_",
        "ya29.",
        "eyJhbGciOiJub25lIn0.e30.",
    ] {
        check("first line\n§ here", &format!("{prefix}{}", generated(36)));
    }
}

#[test]
fn a_private_key_goes_even_if_numbered_or_cut_short() {
    let [begin, end] = ["BEGIN", "END"].map(|edge| format!("-----{edge} RSA PRIVATE KEY-----"));
    let line = generated(64);
    check("before\n§\nafter", &format!("{begin}\n{line}\n{line}\nAb==\n{end}"));
    check("1→§\n\nThe file goes on.", &format!("{begin}\n2→{line}\n3→{line}"));
}

#[test]
fn a_secret_of_any_length_goes_whole() {
    check("Cookie: first=§; second=§; third=§", &generated(2000));
    check("secret: |\n  §\n  §\nport: 1", &generated(2000));
    check("OPENAI_KEY=§\nPORT=80", &generated(5000));
    check("{\"token\": \"§\", \"n\": 1}", &generated(5000));
}

#[test]
fn json_with_a_numeric_password_still_parses() {
    let inner = r#"{"password": 135724, "port": 5432}"#;
    assert_eq!(mask(inner), r#"{"password": "[masked]", "port": 5432}"#);
    let outer: Value = serde_json::from_str(&mask(&in_json(inner))).expect("it is still JSON");
    assert_eq!(outer["output"], mask(inner));
}

#[test]
fn code_prose_and_placeholders_stay() {
    for text in ORDINARY {
        check(text, "");
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn text_with_no_secret_comes_out_byte_for_byte(
        lines in prop::collection::vec(prop::sample::select(ORDINARY), 0..8),
        noise in "[^a-zA-Z]{0,40}",
    ) {
        check(&format!("{noise}\n{}", lines.join("\n")).replace('§', ""), "");
    }

    #[test]
    fn any_generated_secret_goes(form in prop::sample::select(FORMS), secret in "[0-9a-zA-Z]{24,48}") {
        check(form, &secret);
    }

    #[test]
    fn broken_syntax_gives_ranges_that_can_be_replaced(
        text in r#"(password|Cookie|secret|Authorization|[:= "'\\\n\[{|<>;é\x1b]|\\n|\\u00e9|a1B2c3){0,40}"#,
    ) {
        let found = find(&text);
        prop_assert!(found.iter().all(|secret| text.get(secret.range.clone()).is_some_and(|value| !value.is_empty())));
        prop_assert!(found.is_sorted_by(|first, second| first.range.end <= second.range.start));
    }
}
