import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.samples import as_rows, mixed
from tests.support.tools import PATH, ROOT, TOOLS, need, program

HERE = Path(__file__).parent
DOCUMENT = ROOT / "openapi.json"

JAVA_LIBRARIES = ("httpcore", "httpclient", "httpmime", "jsr305", "geronimo-annotation-1.3-spec")


def run(*command, cwd=None, check=True, **env):
    env = os.environ | {"PATH": PATH} | env
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True
    )
    assert not (check and result.returncode), result.stdout[-3000:] + result.stderr[-3000:]
    return result


def tools_python():
    program("openapi-python-client")
    return TOOLS / "python/bin/python"


def generate(language, document, folder, properties=""):
    program("java")
    options = [
        "-g",
        language,
        "-i",
        document,
        "-o",
        folder,
        "--global-property",
        "apiTests=false,modelTests=false",
    ]
    run(
        program("openapi-generator-cli"),
        "generate",
        *options,
        *(["-p", properties] if properties else []),
    )


def compile_typescript(folder, file, check=True):
    options = ["--strict", "--target", "es2022", "--module", "commonjs", "--outDir", "out"]
    program("node")
    return run(program("tsc"), *options, file, cwd=folder, check=check)


def python_client(document, folder):
    generator = program("openapi-python-client"), "generate", "--fail-on-warning", "--meta", "none"
    run(*generator, "--path", document, "--output-path", folder / "foldstack_client")
    return tools_python(), shutil.copy(HERE / "python_journey.py", folder)


def typescript_client(document, folder):
    generate("typescript-fetch", document, folder)
    compile_typescript(folder, shutil.copy(HERE / "journey.ts", folder))
    return "node", folder / "out/journey.js"


def java_client(document, folder):
    lenient = "disallowAdditionalPropertiesIfNotPresent=false"
    generate("java", document, folder, f"library=native,openApiNullable=false,{lenient}")
    jars = [Path(f"/usr/share/java/{name}.jar") for name in JAVA_LIBRARIES]
    need(all(jar.exists() for jar in jars), "Debian's Java libraries")
    jars += TOOLS.glob("python/**/openapi_generator_cli/*.jar")  # It holds Jackson.
    classes = os.pathsep.join(map(str, [folder / "out", *jars]))
    sources = [HERE / "Journey.java", *folder.glob("src/main/**/*.java")]
    run(program("javac"), "-proc:none", "-cp", classes, "-d", folder / "out", *sources)
    return "java", "-cp", classes, "Journey"


def test_the_committed_document_is_current(server):
    assert json.loads(DOCUMENT.read_text()) == server.get("/openapi.json").json(), (
        "run `make openapi`"
    )


@pytest.mark.slow
@pytest.mark.parametrize("build", [python_client, typescript_client, java_client])
def test_a_generated_client_does_the_main_job(server, model, build, tmp_path):
    server.import_model(server.export_model(model["id"]), name="imported")
    table, name = tmp_path / "table.csv", build.__name__
    mixed(200).to_csv(table, index=False)
    result = json.loads(run(*build(DOCUMENT, tmp_path), server.url, table, name).stdout)
    assert result["probability"] == server.probabilities(name, [{"a": 0.5, "colour": "red"}])[0][1]
    assert result["rows"] == 200
    assert result["error"].startswith("There is no model named 'absent'")


@pytest.mark.slow
def test_a_models_own_document_lets_the_compiler_catch_a_misspelt_column(server, model, tmp_path):
    (tmp_path / "model.json").write_bytes(server.get("/models/mixed/openapi.json").content)
    generate("typescript-fetch", tmp_path / "model.json", tmp_path)
    source = (
        f'import {{ Row }} from "./index"; const row: Row = {json.dumps(model["example_row"])};'
    )
    (tmp_path / "right.ts").write_text(source)
    (tmp_path / "wrong.ts").write_text(source.replace("colour", "color"))
    compile_typescript(tmp_path, "right.ts")
    assert "color" in compile_typescript(tmp_path, "wrong.ts", check=False).stdout


@pytest.mark.slow
def test_protocol_clients_get_what_predict_gives(server, model, tmp_path):
    frame = mixed(40, seed=6)
    assert frame.town.isna().any()
    frame.to_csv(tmp_path / "table.csv", index=False)
    journey = tools_python(), HERE / "inference_journey.py"
    result = json.loads(run(*journey, server.url, tmp_path / "table.csv", "mixed").stdout)
    assert result["probabilities"] == [server.probabilities("mixed", as_rows(frame))] * 3
    assert result["labels"] == [
        p["label"] for p in server.predict("mixed", as_rows(frame))["predictions"]
    ]
