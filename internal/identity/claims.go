package identity

import "time"

// claims is a token's payload.
type claims map[string]any

// find follows a path such as realm_access.roles. A claim's own name may hold dots, as
// kubernetes.io and https://example.com/groups do, so the longest name that exists is tried first.
func (c claims) find(path string) any {
	if value, found := c[path]; found {
		return value
	}
	for end := len(path) - 1; end > 0; end-- {
		if path[end] != '.' {
			continue
		}
		if nested, ok := c[path[:end]].(map[string]any); ok {
			if value := claims(nested).find(path[end+1:]); value != nil {
				return value
			}
		}
	}
	return nil
}

// text returns the first of the claims that is a string with something in it.
func (c claims) text(paths ...string) string {
	for _, path := range paths {
		if text, _ := c.find(path).(string); text != "" {
			return text
		}
	}
	return ""
}

// list reads a claim that is one string or several.
func (c claims) list(path string) []string {
	switch value := c.find(path).(type) {
	case string:
		return []string{value}
	case []any:
		texts := make([]string, 0, len(value))
		for _, item := range value {
			if text, ok := item.(string); ok {
				texts = append(texts, text)
			}
		}
		return texts
	default:
		return nil
	}
}

// isTrue accepts "true" as well, which some providers send.
func (c claims) isTrue(path string) bool {
	value := c.find(path)
	return value == true || value == "true"
}

func (c claims) time(name string) (time.Time, bool) {
	const farFuture = 1 << 40 // Keeps the conversion from overflowing.
	seconds, ok := c[name].(float64)
	return time.Unix(int64(max(0, min(seconds, farFuture))), 0), ok
}
