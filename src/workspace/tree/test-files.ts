// Which files decide what a project's tests check, by the conventions of each language.

const anyOf = (patterns: string[]): RegExp => new RegExp(`(^|/)(${patterns.join("|")})$`, "s");

const TEST_FILE = anyOf([
  "(tests?|specs?|e2e|cypress|testdata|test_data|fixtures|testFixtures|__(tests|snapshots|mocks|fixtures)__)/.+",
  "src/\\w+Test/.+",
  "[^/]+[._-](test|spec)\\.([cm]?[jt]sx?|py|go|rs|rb|exs|php|sh|c|cc|cpp|dart)",
  "[^/]+\\.(snap|golden|bats|test-d\\.ts)",
  "test[_-][^/]+\\.([cm]?[jt]s|py|rb|sh)",
  "tests?\\.([cm]?[jt]s|py|rs|rb|sh)",
  "[^/]*(Tests?|IT|Spec)\\.(java|kt|scala|groovy|php|cs|swift)",
]);

const RUNNER_CONFIG = anyOf([
  "(jest|vitest|ava|playwright|cypress|karma|wdio)\\.(config|conf|setup|workspace)(\\.[\\w-]+)+",
  "setupTests\\.\\w+|\\.(mocharc|taprc|nycrc|c8rc)(\\.\\w+)?|\\.npmrc|(bunfig|tangle)\\.toml",
  "(conftest|noxfile|sitecustomize|usercustomize)\\.py|\\.?pytest\\.(ini|toml)|tox\\.ini|\\.coveragerc",
  "\\.rspec|phpunit\\.xml(\\.dist)?|nextest\\.toml|testng\\.xml|junit-platform\\.properties",
  "CTestCustom\\.(cmake|ctest)",
]);

/** Runners find these by themselves, so no code has to name them. */
const TEST_CASE = anyOf([
  "[^/]+[._-](test|spec)\\.([cm]?[jt]sx?|py|go|rb)",
  "test[_-][^/]+\\.([cm]?[jt]s|py|rb)",
  "(__tests__|test)/.+\\.[cm]?[jt]sx?",
  "[^/]*(Tests?|IT|Spec)\\.(java|kt|scala|groovy)",
]);

/** What Node or Python would load in place of a runner or a library, or into one. */
const STAND_IN = anyOf(["node_modules/.+", "[^/]+\\.pth", "[^/]+\\.(dist|egg)-info/entry_points\\.txt"]);
const PYTHON_RUNNER = /^(.*\/)?(_?pytest|pluggy|unittest|doctest)(\.pyc?|\/.+)$/s;

/** A module inside a package does not hide the top-level one of its name. */
export function isStandIn(path: string, exists: (path: string) => boolean): boolean {
  const runner = PYTHON_RUNNER.exec(path);
  const hidesRunner = runner !== null && /\.pyc?$/.test(path) && !exists(`${runner[1] ?? ""}__init__.py`);
  return hidesRunner || STAND_IN.test(path);
}

export const isTestCase = (path: string): boolean => TEST_CASE.test(path);
export const isTestFile = (path: string): boolean => TEST_FILE.test(path);
export const isRunnerConfig = (path: string): boolean => RUNNER_CONFIG.test(path);
