export class Bucket {
  constructor({ burst, perSecond }, now) {
    Object.assign(this, { burst, perSecond, tokens: burst, filledAt: now });
  }

  take(now) {
    const earned = Math.floor(((now - this.filledAt) * this.perSecond) / 1000);
    this.tokens = Math.min(this.burst, this.tokens + earned);
    this.filledAt = now;
    if (this.tokens < 1) return false;
    this.tokens--;
    return true;
  }
}
