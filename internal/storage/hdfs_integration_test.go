//go:build integration

package storage_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"icebroker/internal/fault"
	"icebroker/internal/model"
	"icebroker/internal/settings"
	"icebroker/internal/storage"
	"icebroker/internal/testenv"
)

func TestIntegrationSecureHDFS(t *testing.T) {
	const top = "hdfs://Lake/warehouse"
	kdc, ctx := testenv.StartKDC(t), t.Context()
	cluster := testenv.StartSecureHDFS(t, kdc)
	identity := settings.Kerberos{Principal: "broker", Keytab: kdc.Keytab(t, "broker"), Krb5Conf: kdc.Krb5Conf, ServicePrincipal: "hdfs/localhost@" + testenv.Realm}
	open := func(config settings.HDFS) storage.Directories {
		return storage.Open(&model.CatalogSettings{Storage: &settings.Storage{Warehouse: top, HDFS: &config}}).(storage.Directories)
	}
	services := map[string][]string{"Lake": cluster.NameNodes}
	files := open(settings.HDFS{NameServices: services, Kerberos: &identity})
	requireFile := func(t *testing.T, files storage.Files, name string, want []byte) {
		t.Helper()
		content, err := files.Read(ctx, top+name)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, content), "%s has other content", name)
	}

	t.Run("Files", func(t *testing.T) {
		large := bytes.Repeat([]byte("0123456789"), 300_000)
		require.NoError(t, files.Create(ctx, top+"/a/b c/large", large))
		require.NoError(t, files.Create(ctx, top+"/a/empty", nil))
		require.ErrorIs(t, files.Create(ctx, top+"/a/b c/large", large), fault.AlreadyExists)
		requireFile(t, files, "/a/b c/large", large)
		requireFile(t, files, "/a/empty", nil)
		for _, name := range []string{"/a", "/absent/file"} {
			_, err := files.Read(ctx, top+name)
			require.ErrorIs(t, err, fault.NotFound)
		}
		entries, err := files.List(ctx, top+"/a")
		require.NoError(t, err)
		require.Len(t, entries, 2)
		require.Equal(t, []any{"b c", true, "empty", false}, []any{entries[0].Name, entries[0].IsDir, entries[1].Name, entries[1].IsDir})
		for offset, want := range map[time.Duration]bool{-time.Hour: false, time.Hour: true} {
			older, err := files.HasFileOlderThan(ctx, top+"/a", time.Now().Add(offset))
			require.NoError(t, err)
			require.Equal(t, want, older)
		}

		for _, want := range []bool{false, true} {
			empty, err := files.Empty(ctx, top+"/a")
			require.NoError(t, err)
			require.Equal(t, want, empty)
			require.NoError(t, files.Delete(ctx, top+"/a/b c/large", top+"/a/empty"))
		}
	})

	t.Run("OneWriterGetsAName", func(t *testing.T) {
		var writers errgroup.Group
		var wins, winner atomic.Int32
		for i := range int32(8) {
			writers.Go(func() error {
				err := files.Create(ctx, top+"/race/file", []byte{byte(i)})
				if err == nil {
					wins.Add(1)
					winner.Store(i)
				} else if fault.From(err).Kind == fault.AlreadyExists {
					return nil
				}
				return err
			})
		}
		require.NoError(t, writers.Wait())
		require.Equal(t, int32(1), wins.Load())
		requireFile(t, files, "/race/file", []byte{byte(winner.Load())})
	})

	t.Run("AnotherUserCanWriteInOurDirectories", func(t *testing.T) {
		engine := identity
		engine.Principal, engine.Keytab = "engine", kdc.Keytab(t, "engine")
		require.NoError(t, files.Create(ctx, top+"/table/metadata/ours", []byte("x")))
		require.NoError(t, open(settings.HDFS{NameServices: services, Kerberos: &engine}).Create(ctx, top+"/table/metadata/theirs", []byte("y")))
	})

	t.Run("ConfDir", func(t *testing.T) {
		var site strings.Builder
		for name, value := range map[string]string{
			"dfs.nameservices": "Lake", "dfs.ha.namenodes.Lake": "a, b", "dfs.namenode.kerberos.principal": identity.ServicePrincipal,
			"dfs.namenode.rpc-address.Lake.a": cluster.NameNodes[0], "dfs.namenode.rpc-address.Lake.b": cluster.NameNodes[1],
			"hadoop.security.authentication": "kerberos", "dfs.data.transfer.protection": "privacy",
		} {
			fmt.Fprintf(&site, "<property><name>%s</name><value>\n  %s\n</value></property>", name, value)
		}
		dir, brief := t.TempDir(), identity
		testenv.WriteFile(t, dir, "hdfs-site.xml", "<configuration>"+site.String()+"</configuration>")
		brief.ServicePrincipal = ""
		require.NoError(t, open(settings.HDFS{ConfDir: dir, Kerberos: &brief}).Create(ctx, top+"/conf", []byte("x")))
		_, err := open(settings.HDFS{ConfDir: dir}).Read(ctx, top+"/conf")
		require.ErrorContains(t, err, "hdfs.kerberos")
	})

	t.Run("FailureIsNotAbsence", func(t *testing.T) {
		stranger := identity
		stranger.Keytab += ".absent"
		for _, config := range []settings.HDFS{{NameServices: services}, {NameServices: services, Kerberos: &stranger}} {
			_, err := open(config).Read(ctx, top+"/absent")
			require.ErrorIs(t, err, fault.Unavailable)
		}
	})

	t.Run("Failover", func(t *testing.T) {
		for _, active := range []int{1, 0} {
			cluster.Activate(t, active)
			name := fmt.Sprint("/failover", active)
			require.NoError(t, files.Create(ctx, top+name, []byte("x")))
			requireFile(t, files, name, []byte("x"))
		}
	})
}
