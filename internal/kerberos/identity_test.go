package kerberos

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/require"

	"icebroker/internal/settings"
)

func TestTheLatestKeyIsUsedWheneverItWasWritten(t *testing.T) {
	const realm, cipher = "EXAMPLE.TEST", etypeID.AES256_CTS_HMAC_SHA1_96
	dir, now, keys := t.TempDir(), time.Now(), keytab.New()
	require.NoError(t, keys.AddEntry("broker", realm, "retired", now, 2, cipher))
	require.NoError(t, keys.AddEntry("broker", realm, "current", now, 3, cipher))
	require.NoError(t, keys.AddEntry("broker", realm, "merged in later", now.Add(time.Hour), 1, cipher))
	file, err := keys.Marshal()
	require.NoError(t, err)
	config := settings.Kerberos{Principal: "broker@" + realm, Keytab: filepath.Join(dir, "keytab"), Krb5Conf: filepath.Join(dir, "krb5.conf")}
	require.NoError(t, os.WriteFile(config.Keytab, file, 0o600))
	require.NoError(t, os.WriteFile(config.Krb5Conf, nil, 0o600))

	client, err := NewClient(config)
	require.NoError(t, err)
	_, version, err := client.Credentials.Keytab().GetEncryptionKey(client.Credentials.CName(), realm, 0, cipher)
	require.NoError(t, err)
	require.Equal(t, 3, version)
}
