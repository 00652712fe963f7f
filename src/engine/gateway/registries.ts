/**
 * The public package registries, which set-up reaches however the network is limited. Hosts that serve anybody's
 * files or take anybody's uploads, such as code hosts and storage buckets, are left out on purpose.
 */
export const PACKAGE_REGISTRIES: readonly string[] = Object.values({
  javascript: ["registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com", "npm.jsr.io"],
  python: ["pypi.org", "files.pythonhosted.org"],
  rust: ["crates.io", "index.crates.io", "static.crates.io"],
  go: ["proxy.golang.org", "sum.golang.org"],
  ruby: ["rubygems.org", "index.rubygems.org"],
  php: ["packagist.org", "repo.packagist.org"],
  java: ["repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"],
}).flat();
