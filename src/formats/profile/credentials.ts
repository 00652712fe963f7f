// Profiles get committed and shared, so they refuse what looks like a credential.

const SECRET_NAME =
  /(?:^|[_-])(?:(?:api|access|private)[_-]?key|database[_-]?url|token|secret|password|credentials?|authorization|cookie|dsn|pat)(?:$|[_-])/i;
const KEY_LIKE = /\b(?:sk[-_][\w-]{10}|(?:gh[pousr]_|github_pat_|AKIA)\w{12})|-----BEGIN [A-Z ]{0,40}PRIVATE KEY-----/;
const BEARER = /\bBearer\s+\S/i;
const URLS = /\b[a-z][a-z\d+.-]{0,30}:\/\/\S+/gi;

export const isSecretName = (name: string): boolean => SECRET_NAME.test(name);

function carriesLogin(text: string): boolean {
  const url = URL.parse(text);
  return (
    url !== null && (url.username !== "" || url.password !== "" || [...url.searchParams.keys()].some(isSecretName))
  );
}

export const looksLikeCredential = (text: string): boolean =>
  KEY_LIKE.test(text) || BEARER.test(text) || (text.match(URLS) ?? []).some(carriesLogin);
