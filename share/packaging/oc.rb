# The release workflow fills in the values between @ signs, and attaches the formula for a tap.
class Oc < Formula
  desc "Small Unix filters that watch OpenClaw agents and mirror them into a chat"
  homepage "@HOMEPAGE@"
  url "@URL@"
  sha256 "@SHA256@"
  license "MIT"

  depends_on "rust" => :build

  def install
    system "make", "install", "PREFIX=#{prefix}"
  end

  # Unlike `oc-monitor service install`, this names a path that outlasts an upgrade.
  service do
    run [opt_bin/"oc-monitor", "run", "--launchd"]
    keep_alive successful_exit: false, crashed: true
    environment_variables PATH: std_service_path_env
    error_log_path var/"log/oc-monitor.log"
  end

  test do
    assert_match "The context is filling up", shell_output("#{bin}/oc-monitor demo")
  end
end
